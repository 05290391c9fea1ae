import { maxAliasesRule } from "@escape.tech/graphql-armor-max-aliases";
import { maxDepthRule } from "@escape.tech/graphql-armor-max-depth";
import {
  type DocumentNode,
  GraphQLError,
  parse,
  type Source,
  type ValidationContext,
  type ValidationRule,
} from "graphql";
import { MillraceError } from "../../sdk/model/errors.js";

const MAX_DEPTH = 15;
const MAX_ALIASES = 100;
const MAX_ALIAS_LENGTH = 64;
const MAX_TOKENS = 2_000;
// Comments and the lines of a block string are not tokens, yet each takes memory, and time in each error.
const MAX_LENGTH = 2 ** 20;
const MAX_LINES = 10_000;

export function tooLarge(message: string, headers?: Record<string, string>): GraphQLError {
  return new GraphQLError(message, {
    originalError: new MillraceError("TOO_LARGE", message),
    extensions: { http: { status: 413, headers } },
  });
}

export function limitReached(message: string): GraphQLError {
  return new GraphQLError(message, {
    originalError: new MillraceError("LIMIT_REACHED", message),
    extensions: { http: { status: 429, headers: { "retry-after": "1" } } },
  });
}

function operationTooLarge(limit: string): GraphQLError {
  return tooLarge(`The operation passes the limit of ${limit}. Send large values as variables.`);
}

export function parseWithinLimit(source: string | Source): DocumentNode {
  const text = typeof source === "string" ? source : source.body;
  if (text.length > MAX_LENGTH) throw operationTooLarge(`${MAX_LENGTH} characters`);
  if (text.length >= MAX_LINES && text.split(/\r\n?|\n/, MAX_LINES + 1).length > MAX_LINES)
    throw operationTooLarge(`${MAX_LINES} lines`);
  try {
    return parse(source, { maxTokens: MAX_TOKENS });
  } catch (error) {
    if (!(error instanceof GraphQLError && error.message.includes(`${MAX_TOKENS} tokens`))) throw error;
    throw operationTooLarge(`${MAX_TOKENS} tokens`);
  }
}

function reporting(limit: string): {
  propagateOnRejection: false;
  onReject: [(context: ValidationContext | null) => void];
} {
  return {
    propagateOnRejection: false,
    onReject: [(context) => context?.reportError(tooLarge(`The operation passes the limit of ${limit}.`))],
  };
}

/** An alias is written once for each item of a list, so a long one would make a short request's response huge. */
const aliasLengthRule: ValidationRule = (context) => ({
  Field({ alias }) {
    if (!alias || alias.value.length <= MAX_ALIAS_LENGTH) return;
    context.reportError(tooLarge(`An alias passes the limit of ${MAX_ALIAS_LENGTH} characters.`));
  },
});

export const limitRules: readonly ValidationRule[] = [
  maxDepthRule({ n: MAX_DEPTH, flattenFragments: true, ...reporting(`${MAX_DEPTH} levels of fields`) }),
  maxAliasesRule({ n: MAX_ALIASES, allowList: [], ...reporting(`${MAX_ALIASES} aliases`) }),
  aliasLengthRule,
];
