import type { Role, Viewer } from "./access.js";
import { builder } from "./builder.js";

const RoleType = builder.enumType("Role", {
  description: "What a caller may do. Each role includes those before it.",
  values: {
    VIEWER: { description: "Reads." },
    OPERATOR: { description: "Also starts and controls executions, and creates access tokens." },
    ADMIN: { description: "Also deploys workflows and sets limits." },
  } satisfies Record<Role, object>,
});

const ViewerType = builder.objectRef<Viewer>("Viewer").implement({
  description: "The caller, and what it may do.",
  fields: (t) => ({
    name: t.exposeString("name", { nullable: true, description: "What the record of commands calls it." }),
    role: t.expose("role", { type: RoleType, nullable: true, description: "Null for an access token." }),
    namespaces: t.exposeStringList("namespaces", {
      nullable: true,
      description: "The namespaces that it is confined to; null if it is not.",
    }),
    outputs: t.exposeBoolean("outputs", {
      description: "Whether it sees inputs and what passes between nodes.",
    }),
    stacks: t.exposeBoolean("stacks", { description: "Whether it sees stack traces." }),
    expiresAt: t.expose("expiresAt", {
      type: "DateTime",
      nullable: true,
      description: "When its rights end.",
    }),
  }),
});

builder.queryField("viewer", (t) =>
  t.field({ type: ViewerType, description: "The caller.", resolve: (_, __, { access }) => access.viewer }),
);
