import {
  type ASTNode,
  type FloatValueNode,
  GraphQLError,
  GraphQLID,
  getNamedType,
  type IntValueNode,
  Kind,
  type ValidationRule,
} from "graphql";
import { isRounded } from "../../sdk/expression/rounding.js";
import { findRoundedNumber, roundingProblem } from "../../sdk/format/json-numbers.js";
import { formatPath, shorten } from "../../sdk/format/problem.js";
import { findRepeatedKey } from "../../sdk/format/repeated-keys.js";
import { MillraceError } from "../../sdk/model/errors.js";

type Keys = readonly (string | number)[];
type Ancestor = ASTNode | readonly ASTNode[];

function refusal(problem: { message: string; path: string }, node?: ASTNode): GraphQLError {
  return new GraphQLError(problem.message, {
    nodes: node,
    originalError: new MillraceError("BAD_INPUT", problem.message, { problems: [problem] }),
    extensions: { http: { status: 400, spec: true } },
  });
}

/**
 * Returns an error if valid JSON text has a number that parsing would round, or a repeated key. `pathOf` returns its
 * path in the request.
 */
export function lostValueError(
  json: string,
  pathOf: (keys: Keys) => Keys = (keys) => keys,
): GraphQLError | undefined {
  const found = findRoundedNumber(json);
  if (found) return refusal(roundingProblem({ ...found, keys: pathOf(found.keys) }));
  const repeated = findRepeatedKey(json)?.path;
  if (!repeated) return undefined;
  const path = printPath(pathOf(repeated));
  return refusal({ message: `${path || "A key"} is given twice. Keep one.`, path });
}

function printPath(keys: Keys): string {
  return shorten(formatPath(keys), 500);
}

interface Part {
  readonly value: unknown;
  readonly key?: string | number;
  readonly parent?: Part;
}

/** Checks the numbers of a body that a framework has parsed. Its text is gone, so any number past 2^53 may have changed. */
export function possibleRoundingError(body: unknown): GraphQLError | undefined {
  const pending: Part[] = [{ value: body }];
  for (let part = pending.pop(); part; part = pending.pop()) {
    const { value } = part;
    if (typeof value === "object" && value !== null) {
      const entries = Array.isArray(value) ? value.entries() : Object.entries(value);
      for (const [key, inner] of entries) pending.push({ value: inner, key, parent: part });
    } else if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      const keys: (string | number)[] = [];
      for (let at: Part | undefined = part; at?.key !== undefined; at = at.parent) keys.push(at.key);
      const path = printPath(keys.reverse());
      const message = `${path} is past 2^53, so the application's body parser may have rounded it. Write it as text, in quotes, or mount the handler before the parser.`;
      return refusal({ message, path });
    }
  }
  return undefined;
}

/** Refuses a number literal that would be rounded. An `ID` keeps its digits as text. */
export const roundedLiteralRule: ValidationRule = (context) => {
  const check = (
    node: IntValueNode | FloatValueNode,
    _key: unknown,
    parent: Ancestor | undefined,
    _path: unknown,
    ancestors: readonly Ancestor[],
  ): void => {
    if (!isRounded(node.value) || getNamedType(context.getInputType()) === GraphQLID) return;
    const keys = keysOf([...ancestors, parent as Ancestor, node]);
    context.reportError(refusal(roundingProblem({ written: node.value, keys }), node));
  };
  return { IntValue: check, FloatValue: check };
};

/** The path from an argument or a variable's default down to the last of `nodes`. */
function keysOf(nodes: readonly Ancestor[]): Keys {
  return nodes.flatMap((node, place): Keys => {
    if (!("kind" in node)) return [];
    if (node.kind === Kind.ARGUMENT || node.kind === Kind.OBJECT_FIELD) return [node.name.value];
    if (node.kind === Kind.VARIABLE_DEFINITION) return [`$${node.variable.name.value}`];
    // A list is followed by the array of its values, and then by the value.
    return node.kind === Kind.LIST ? [(node.values as readonly unknown[]).indexOf(nodes[place + 2])] : [];
  });
}
