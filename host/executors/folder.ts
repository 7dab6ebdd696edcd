import { mkdir, open, realpath, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Limits, limitExceeded } from "../../src/limits.ts";
import type { Scope } from "../../src/values/scope.ts";
import { Place } from "../services/files/place.ts";
import { readFile } from "../services/files/read.ts";
import { erase, jobKey } from "../services/stores/places.ts";
import { Quota } from "../services/stores/quota.ts";
import type { Readable } from "../store/artifacts.ts";
import type { Store } from "../store/index.ts";
import type { FilesAccount } from "../store/usage.ts";

/** One job's files. The job sees `files`, and its executor too. `control` is the kernel's and the launcher's. */
export class JobFolder {
  readonly home: string;
  readonly files: string;
  readonly control: string;
  /** A launched job's `/tmp`. The rest of `scratch` serves the executor's own programs, and the job cannot see it. */
  readonly temporary: string;
  readonly #store: Store;
  readonly #limits: Limits;
  readonly #quota: Quota;
  readonly #account: FilesAccount | undefined;

  /** Makes the folder if it is not there. Only a resumed job `keeps` its contents. */
  static async open(home: string, keeps: boolean, scope: Scope, store: Store, limits: Limits): Promise<JobFolder> {
    if (!keeps) await erase(home);
    for (const part of ["files", "control"]) await mkdir(join(home, part), { recursive: true, mode: 0o700 });
    return new JobFolder(await realpath(home), store.usage.files(scope, jobKey(home)), store, limits);
  }

  private constructor(home: string, account: FilesAccount | undefined, store: Store, limits: Limits) {
    this.home = home;
    this.files = join(home, "files");
    this.control = join(home, "control");
    this.temporary = join(home, "scratch", "job");
    this.#store = store;
    this.#limits = limits;
    this.#account = account;
    this.#quota = new Quota("The job's workspace would hold", limits, [], account);
  }

  /** Puts a copy in the workspace. It is executable, since an artifact may be the program. */
  async stage(path: string, content: Readable | string): Promise<void> {
    const place = this.#place(this.files, path);
    const isText = typeof content === "string";
    await place.explained(async () =>
      (await place.openParent({ create: true })).use((parent) =>
        this.#quota.spend({ bytes: isText ? Buffer.byteLength(content) : content.size, files: 1 }, async () => {
          const file = await open(parent.at(place.name), "wx", 0o700);
          await writeFile(file, isText ? content : this.#store.artifacts.stream(content)).finally(() => file.close());
        }),
      ),
    );
  }

  /** Only a plain file, reached through no link. */
  read(root: "files" | "control", path: string): AsyncGenerator<Uint8Array> {
    const place = this.#place(this[root], path);
    const admit = (size: number) => {
      if (size > this.#limits.artifactBytes)
        throw limitExceeded(`${place.shown} is too large`, this.#limits, "artifactBytes");
    };
    return readFile(place, admit, () => {});
  }

  /** Stops reading soon after `maxBytes`. Undefined if the file is missing. */
  async readText(root: "files" | "control", path: string, maxBytes: number): Promise<string | undefined> {
    const chunks: Uint8Array[] = [];
    let size = 0;
    try {
      for await (const chunk of this.read(root, path)) {
        chunks.push(chunk);
        size += chunk.length;
        if (size > maxBytes) break;
      }
    } catch (error) {
      if ((error as { code?: string }).code === "NOT_FOUND") return undefined;
      throw error;
    }
    return Buffer.concat(chunks).toString();
  }

  async erase(): Promise<void> {
    await erase(this.home);
    this.#account?.note(0);
    this.#store.usage.write();
  }

  #place(root: string, path: string): Place {
    return new Place({ root, isWorkspace: true, closed: [], quota: this.#quota }, path);
  }
}
