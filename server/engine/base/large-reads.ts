import Denque from "denque";

// A read up to this size never waits.
const SMALL_BYTES = 256 * 1024;
// A page and a message of the largest size, with the copies that are made of them on the way to a caller.
const HEAP_BYTES_PER_READ = 256 * 2 ** 20;

/** Loads something of about this size, once there is room for it. */
export type Load = <Value>(bytes: number, load: () => Promise<Value>) => Promise<Value>;

/** Lets only a few large reads be under way at once, so that many readers together cannot fill the heap. */
export class LargeReads {
  /** Each read that has its turn waits for these too. */
  readonly conditions = new Set<() => Promise<void>>();
  #free: number;
  readonly #waiting = new Denque<() => void>();

  constructor(heapBytes: number) {
    this.#free = Math.max(2, Math.floor(heapBytes / HEAP_BYTES_PER_READ));
  }

  readonly load: Load = (bytes, load) =>
    bytes <= SMALL_BYTES ? load() : this.collect((each) => each(bytes, load));

  /** For work that keeps what it loads until it returns. All of that counts as one read. */
  async collect<Result>(work: (load: Load) => Promise<Result>, goesFirst = false): Promise<Result> {
    let total = 0;
    let turn: Promise<void> | undefined;
    try {
      return await work(async (bytes, load) => {
        total += bytes;
        if (total > SMALL_BYTES) turn ??= this.#take(goesFirst);
        await turn;
        return load();
      });
    } finally {
      // In a later turn of the event loop, by when the caller has usually passed the result on.
      void turn?.then(() => setImmediate(() => this.#give()));
    }
  }

  /** For a subscription. Its last page stays in memory while it waits for the next, so after a large one it goes first. */
  streaming(): Load {
    let lastBytes = 0;
    return (bytes, load) => {
      const goesFirst = lastBytes > SMALL_BYTES;
      lastBytes = bytes;
      return this.collect((each) => each(bytes, load), goesFirst);
    };
  }

  async #take(goesFirst: boolean): Promise<void> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((begin) => this.#waiting[goesFirst ? "unshift" : "push"](begin));
    for (const condition of this.conditions) await condition();
  }

  #give(): void {
    const begin = this.#waiting.shift();
    if (begin) begin();
    else this.#free++;
  }
}
