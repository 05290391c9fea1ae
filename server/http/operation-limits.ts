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

export function tooLarge(message: string, headers?: Record<string, string>): GraphQLError {
  return new GraphQLError(message, {
    originalError: new MillraceError("TOO_LARGE", message),
    extensions: { http: { status: 413, headers } },
  });
}

export function parseWithinLimit(source: string | Source): DocumentNode {
  try {
    return parse(source, { maxTokens: MAX_TOKENS });
  } catch (error) {
    if (!(error instanceof GraphQLError && error.message.includes(`${MAX_TOKENS} tokens`))) throw error;
    throw tooLarge(`The operation passes the limit of ${MAX_TOKENS} tokens. Send large values as variables.`);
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
