import type { Workflow } from "millrace";
import { type Caller, STORIES, STORY_NAMES } from "../recovery/support/stories.js";
import type { Stage } from "./stage.js";

/** Plays the stories in a seeded order, each with a key of its own, and remembers what it was told. */
export function storyLoad(stage: Stage) {
  const { client, ledger } = stage;
  const names = stage.dice("stories").shuffle(STORY_NAMES);
  const told = {
    /** The names of those that were played to their end. */
    finished: [] as string[],
    /** The ids that starts were given. */
    started: [] as string[],
    /** The order numbers and names of those under way. */
    open: new Set<string>(),
    errors: [] as Error[],
  };
  let count = 0;

  function callerOf(orderNo: string) {
    const dice = stage.dice(orderNo);
    const handles = {
      start: ({ id }: Workflow, input: unknown, options: object) => client.start(id, input, options),
      get: (_: Workflow, executionId: string) => client.get(executionId),
      byKey: ({ id }: Workflow, key: string) => client.byKey(id, key),
    };
    return {
      ...(handles as Pick<Caller, keyof typeof handles>),
      orderNo,
      ledger,
      // The client repeats a request until it is acknowledged. The pause has it find an execution running, idle or parked.
      once: (_, request) => stage.pause(dice.pick([0, 0, 50, 400])).then(request),
      pause: () => stage.pause(250),
    } satisfies Caller;
  }

  return {
    told,
    async playNext() {
      const name = names[count % names.length] as (typeof names)[number];
      const orderNo = `order ${count++}`;
      const title = `${orderNo}, ${name}`;
      told.open.add(title);
      try {
        told.started.push(...(await STORIES[name](callerOf(orderNo))));
        told.finished.push(name);
      } catch (cause) {
        told.errors.push(new Error(`${title}: ${cause}`, { cause }));
      }
      told.open.delete(title);
    },
  };
}
