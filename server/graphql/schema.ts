import type { GraphQLSchema } from "graphql";
import "./access-tokens.js";
import { builder } from "./builder.js";
import "./bulk.js";
import "./command-record.js";
import "./controls.js";
import "./deploy-check.js";
import "./deployment.js";
import "./event-types.js";
import "./execution-queries.js";
import "./limits.js";
import { metered } from "./metering.js";
import "./node-runs.js";
import "./signals.js";
import "./start.js";
import "./statistics.js";
import "./viewer.js";
import "./waits.js";

/** The schema without any workflow's own mutations. Each module above adds its subject to the builder. */
export const coreSchema: GraphQLSchema = metered(builder.toSchema());
