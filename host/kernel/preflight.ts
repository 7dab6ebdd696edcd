// The built library imports this before anything else, so that it fails with one clear error and not with a dependency's.
import { requireSqlite } from "../jail/platform.ts";

// In a bundle this is the bundle's address, or nothing at all.
if (!/\/dist\/preflight\.js($|\?)/.test(import.meta.url)) {
  throw new Error(
    "Glovebox cannot be bundled into an application: it starts programs and loads native modules from its own folder. " +
      'Mark "glovebox" as external (for esbuild: --external:glovebox), and install it beside the bundle.',
  );
}
requireSqlite();
