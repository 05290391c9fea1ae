import type { Sender } from "../../../sdk/model/commands.js";
import type { Limits } from "../../../sdk/model/limits.js";
import { storeLimits } from "../../store/definitions.js";
import { commandRows } from "../base/command-rows.js";
import type { Services } from "../base/services.js";
import { checkLimits } from "../catalog/limits.js";
import { type PublishDeps, publish } from "../catalog/publish.js";
import type { Admission } from "./admission.js";

interface Deps extends PublishDeps, Pick<Services, "clock" | "newId"> {
  readonly admission: Admission;
}

export async function setLimits(deps: Deps, limits: Partial<Limits>, sender?: Sender): Promise<Limits> {
  const changed = checkLimits(limits);
  await publish(
    deps,
    await storeLimits(deps.db, changed, commandRows(deps, sender, "setLimits", {}, changed)),
  );
  await deps.admission.sweep.request();
  return deps.catalog.limits;
}
