import type { IncomingMessage } from "node:http";
import type { GraphQLError, GraphQLSchema } from "graphql";

import { clockOf } from "../engine/base/clock.js";
import type { Engine } from "../engine/create-engine.js";
import type { Access } from "../graphql/access.js";
import { Budget } from "../graphql/budget.js";
import type { Context } from "../graphql/context.js";
import { presentError } from "../graphql/errors.js";
import { SchemaCache } from "../graphql/typed/schema-cache.js";
import { HEAP_BYTES } from "../payloads/heap.js";
import type { Identify } from "./access/identify.js";
import { checkOrigin, type OriginRule } from "./access/origins.js";
import { LongRequests } from "./long-requests.js";
import type { TransportOptions } from "./options.js";
import { RequestMemory } from "./request-memory.js";
import { UnsentAnswers } from "./unsent-answers.js";

export interface EndpointOptions extends Pick<TransportOptions, "graphiql"> {
  readonly maxBodyBytes: number;
  readonly engine: Engine;
  readonly identify: Identify;
  readonly allowsOrigin: OriginRule;
}

export type OperationContext = Context & { readonly schema: GraphQLSchema };

/** The logic that HTTP and WebSocket share: authentication, an operation's context, and error formatting. */
export class Endpoint {
  readonly options: EndpointOptions;
  readonly memory: RequestMemory;
  readonly unsent = new UnsentAnswers(HEAP_BYTES);
  readonly #stopPacing: () => void;
  readonly #longRequests: LongRequests;
  readonly #schemas: SchemaCache;

  constructor(options: EndpointOptions) {
    this.options = options;
    this.memory = new RequestMemory(options.maxBodyBytes, HEAP_BYTES);
    this.#stopPacing = options.engine.operations.paceLargeReads(this.unsent.awaitRoom);
    this.#longRequests = new LongRequests(clockOf(() => options.engine.realTime()));
    this.#schemas = new SchemaCache(options.engine.operations);
  }

  /** The checks that need no credential. */
  screen(request: Request): void {
    this.#longRequests.assertOpen();
    checkOrigin(request, this.options.allowsOrigin);
  }

  async admit(request: Request, raw?: IncomingMessage): Promise<Access> {
    this.screen(request);
    return this.options.identify(request, raw);
  }

  /** `gone` fires when the caller disconnects. */
  async contextFor(access: Access, source: string, gone: AbortSignal): Promise<OperationContext> {
    const { engine } = this.options;
    return {
      schema: await this.#schemas.schemaFor(access, source),
      operations: engine.operations,
      logger: engine.logger,
      access,
      budget: new Budget(),
      openLongRequest: () => this.#longRequests.open(access.viewer, gone),
      secret: () => engine.secret(),
    };
  }

  readonly present = (error: unknown): GraphQLError => presentError(error, this.options.engine.logger);

  close(): void {
    this.#stopPacing();
    this.#longRequests.close();
    this.#schemas.close();
  }
}
