import { randomUUID } from "node:crypto";
import type { SharedValue } from "../../payloads/shared-value.js";
import type { ValueRow } from "../../store/shared-values.js";

/** Gives a row to each shared value that a run refers to and that has none yet. */
export class ValueWriter {
  /** The length of all the rows that it has made. */
  bytes = 0;
  readonly #familyId: string;
  #rows: ValueRow[] = [];

  constructor(familyId: string) {
    this.#familyId = familyId;
  }

  readonly idOf = (value: SharedValue): string => {
    if (value.id !== undefined) return value.id;
    const { change } = value;
    const baseId = change ? this.idOf(change.base) : null;
    const content = change?.patch ?? value.text();
    value.id = randomUUID();
    value.change = undefined;
    this.#rows.push({ familyId: this.#familyId, id: value.id, baseId, content });
    this.bytes += content.length;
    return value.id;
  };

  /** They go into the same commit as what refers to them. A turn that is undone leaves them, since others may refer to them. */
  takeRows(): ValueRow[] {
    const rows = this.#rows;
    this.#rows = [];
    return rows;
  }
}
