import fs from "node:fs";
import { NodeFS } from "@electric-sql/pglite/nodefs";

interface Stream {
  /** Node.js's descriptor. A folder has none. */
  readonly nfd?: number;
}

interface EmscriptenModule {
  readonly FS: { readonly streams: readonly (Stream | null)[] };
  readonly NODEFS: {
    readonly stream_ops: { fsync?(stream: Stream): number };
    convertNodeCode(error: { code: string }): number;
    tryFSOperation(operation: () => void): void;
  };
}

// A quota and a limit on file size. PostgreSQL would report them as internal errors, and not as a full disk.
const OUT_OF_SPACE = new Set(["EDQUOT", "EFBIG"]);

/** PGlite's file system has no `fsync`, so as shipped a power cut loses what was committed. */
export class EmbeddedFiles extends NodeFS {
  #module: EmscriptenModule | undefined;

  override async init(...parameters: Parameters<NodeFS["init"]>): ReturnType<NodeFS["init"]> {
    const { emscriptenOpts } = await super.init(...parameters);
    const extend = (module: unknown): void => {
      this.#module = module as EmscriptenModule;
      const { NODEFS } = this.#module;
      NODEFS.stream_ops.fsync = ({ nfd }) => {
        if (nfd !== undefined) NODEFS.tryFSOperation(() => fs.fsyncSync(nfd));
        return 0;
      };
      const { convertNodeCode } = NODEFS;
      NODEFS.convertNodeCode = ({ code }) =>
        convertNodeCode({ code: OUT_OF_SPACE.has(code) ? "ENOSPC" : code });
    };
    return { emscriptenOpts: { ...emscriptenOpts, preRun: [...(emscriptenOpts.preRun ?? []), extend] } };
  }

  /** Closes the files of a PostgreSQL that has crashed, and writes nothing to them. */
  abandon(): void {
    const descriptors = new Set(this.#module?.FS.streams.map((stream) => stream?.nfd));
    this.#module = undefined;
    for (const descriptor of descriptors) if (descriptor !== undefined) fs.closeSync(descriptor);
  }
}

const EMSCRIPTEN_ERRORS: Readonly<Record<number, string>> = { 2: "EACCES", 51: "ENOSPC", 69: "EROFS" };

/** PGlite's file system throws plain objects, with Emscripten's own error numbers. */
export function fromEmscripten(thrown: unknown): Error {
  if (thrown instanceof Error) return thrown;
  const { errno } = thrown as { errno: number };
  const code = EMSCRIPTEN_ERRORS[errno] ?? `error ${errno}`;
  return Object.assign(new Error(`its files cannot be written (${code})`), { code });
}
