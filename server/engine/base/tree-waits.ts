import { listUnfinishedDescendants } from "../../store/descendants.js";
import type { WaitRow } from "../../store/waits.js";
import type { Services } from "./services.js";

/** The open waits of an execution and its descendants, oldest first. */
export async function readTreeWaits(
  { db, reads }: Pick<Services, "db" | "reads">,
  id: string,
): Promise<WaitRow[]> {
  const ids = [id, ...(await listUnfinishedDescendants(db, id))];
  const waits = await Promise.all(ids.map((each) => reads.waits(each)));
  return waits.flat().sort((a, b) => (a.id < b.id ? -1 : 1));
}

export function namesOf({ name, names }: Pick<WaitRow, "name" | "names">): readonly string[] {
  return names ?? [name];
}
