import { LRUCache } from "lru-cache";
import { type Json, type JsonText, parseJson } from "../../../sdk/format/json.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { applyPatch } from "../../payloads/patch.js";
import type { Payload } from "../../payloads/payload.js";
import { SharedValue } from "../../payloads/shared-value.js";
import type { Database } from "../../store/database.js";
import { readValueRows, type ValueKey, type ValueRow } from "../../store/shared-values.js";
import { batched, type Read } from "./batched.js";

const KEPT = { max: 2000, maxSize: 4 * 1024 * 1024 };
const VALUES_PER_READ = 1000;

const nameOf = ({ familyId, id }: ValueKey): string => familyId + id;

/** Reads shared values. One never changes, so those that were kept are never stale. */
export class ValueReader {
  readonly #kept = new LRUCache<string, SharedValue>(KEPT);
  readonly #read: Read<ValueKey, SharedValue>;

  constructor(db: Database) {
    this.#read = batched(
      async (keys) => restoreAll(keys, await readValueRows(db, keys)),
      VALUES_PER_READ,
      nameOf,
    );
  }

  /** For a payload that has been written, and is about to be read. */
  keep(familyId: string, payload: Payload): void {
    if (typeof payload === "string") return;
    const value = payload.stored;
    this.#kept.set(nameOf({ familyId, id: value.id as string }), value, { size: value.length });
  }

  async read(key: ValueKey): Promise<SharedValue> {
    const kept = this.#kept.get(nameOf(key));
    if (kept) return kept;
    const value = await this.#read(key);
    this.keep(key.familyId, value);
    return value;
  }
}

function restoreAll(keys: readonly ValueKey[], found: readonly ValueRow[]): (SharedValue | Error)[] {
  const rows = new Map(found.map((row) => [nameOf(row), row]));
  // A later value is often made from one that is wanted too.
  const restored = new Map<ValueRow, { value: Json; cost: number }>();

  function rowOf(familyId: string, id: string): ValueRow {
    const row = rows.get(nameOf({ familyId, id }));
    if (row) return row;
    throw new MillraceError("NOT_FOUND", "A value of this execution is no longer stored.");
  }

  function restore({ familyId, id }: ValueKey): SharedValue {
    const own = rowOf(familyId, id);
    if (own.baseId === null) return SharedValue.ofText(own.content as JsonText, id);
    const patches: string[] = [];
    let row = own;
    for (; row.baseId !== null && !restored.has(row); row = rowOf(familyId, row.baseId))
      patches.push(row.content);
    let { value, cost } = restored.get(row) ?? {
      value: parseJson(row.content as JsonText),
      cost: row.content.length,
    };
    for (const patch of patches.toReversed()) {
      const patched = applyPatch(value, patch);
      [value, cost] = [patched.value, cost + patched.cost];
    }
    restored.set(own, { value, cost });
    return Object.assign(SharedValue.ofValue(value, cost), { id });
  }

  return keys.map((key) => {
    try {
      return restore(key);
    } catch (error) {
      // One value that cannot be read must not fail the reads of others.
      return error as Error;
    }
  });
}
