import { GloveboxError } from "../../src/errors.ts";

let isClaimed = false;

/**
 * The right to hand private artifacts to a plugin. There is one, and host/evaluations/sealed.ts claims it as it loads.
 * A call whose context lacks it cannot read private bytes, whatever records it was given.
 */
export class PrivateAccess {
  // A private member makes the type nominal, so that no other object passes for it.
  declare private readonly brand: never;

  static claim(): PrivateAccess {
    if (isClaimed) throw new GloveboxError("INTERNAL", "Only sealed calls may read private artifacts.");
    isClaimed = true;
    return new PrivateAccess();
  }

  private constructor() {}
}
