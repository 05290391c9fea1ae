import type { Limits } from "../../sdk/model/limits.js";
import { builder } from "./builder.js";
import { demand } from "./guards.js";

const about = {
  maxConcurrent: { description: "How many executions may hold a slot at once; null for no limit." },
  maxConcurrentPerWorkflow: { description: "The same, for each workflow." },
  maxConcurrentPerNamespace: { description: "The same, for each namespace." },
  onLimit: { description: "What happens to a start when no slot is free." },
  queueCapacity: { description: "How many executions may wait for a slot." },
};

const OnLimitType = builder.enumType("OnLimit", {
  ...about.onLimit,
  values: {
    QUEUE: { description: "It waits, by priority and then by arrival." },
    REJECT: { description: "It is refused with `LIMIT_REACHED`." },
  },
});

const LimitsType = builder.objectRef<Limits>("Limits").implement({
  description: "The admission limits, which hold across all servers.",
  fields: (t) => ({
    maxConcurrent: t.exposeInt("maxConcurrent", { ...about.maxConcurrent, nullable: true }),
    maxConcurrentPerWorkflow: t.exposeInt("maxConcurrentPerWorkflow", {
      ...about.maxConcurrentPerWorkflow,
      nullable: true,
    }),
    maxConcurrentPerNamespace: t.exposeInt("maxConcurrentPerNamespace", {
      ...about.maxConcurrentPerNamespace,
      nullable: true,
    }),
    onLimit: t.expose("onLimit", { ...about.onLimit, type: OnLimitType }),
    queueCapacity: t.exposeInt("queueCapacity", about.queueCapacity),
  }),
});

const LimitsInputType = builder.inputType("LimitsInput", {
  description: "The limits to change. One that is left out stays as it is.",
  fields: (t) => ({
    maxConcurrent: t.int(about.maxConcurrent),
    maxConcurrentPerWorkflow: t.int(about.maxConcurrentPerWorkflow),
    maxConcurrentPerNamespace: t.int(about.maxConcurrentPerNamespace),
    onLimit: t.field({ ...about.onLimit, type: OnLimitType }),
    queueCapacity: t.int(about.queueCapacity),
  }),
});

builder.queryField("limits", (t) =>
  t.field({
    type: LimitsType,
    description: "The admission limits in force.",
    resolve: async (_, __, context) => {
      await demand(context, { action: "readLimits" });
      return context.operations.limits();
    },
  }),
);

builder.mutationField("setLimits", (t) =>
  t.field({
    type: LimitsType,
    description: "Stores new admission limits, which win over those that servers were started with.",
    args: { limits: t.arg({ type: LimitsInputType, required: true, description: "What to change." }) },
    resolve: async (_, { limits }, context) => {
      await demand(context, { action: "setLimits" });
      // Null removes a concurrency limit. For `onLimit` and `queueCapacity` it means no change.
      const { onLimit, queueCapacity, ...caps } = limits;
      const changes = {
        ...caps,
        ...(onLimit && { onLimit }),
        ...(queueCapacity != null && { queueCapacity }),
      };
      return context.operations.setLimits(changes, context.access.viewer);
    },
  }),
);
