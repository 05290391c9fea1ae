import {
  type ExecutionArgs,
  type ExecutionResult,
  GraphQLError,
  type GraphQLType,
  getNullableType,
  getOperationAST,
  isEnumType,
  isInputObjectType,
  isListType,
  typeFromAST,
} from "graphql";
import { isLargerThan, isRecord } from "../../sdk/format/json.js";

// Each of GraphQL's errors about a variable quotes the value, and compares an unknown name with every known one. For
// a large value that takes seconds, and many times its size in memory.

/** The largest part of a variable that does not fit its type and is still quoted. */
const MAX_QUOTED_SIZE = 1_000;
/** Variables up to this size get all of GraphQL's errors. Larger ones get only the first. */
const SMALL_SIZE = 10_000;

const isLarge = (value: unknown): boolean => isLargerThan(value, MAX_QUOTED_SIZE);

/** Whether a value has a large part that its type refuses: unknown fields, an enum's value, or an object as a scalar. */
function hasLargeMistake(value: unknown, declared: GraphQLType | undefined): boolean {
  const type = getNullableType(declared);
  if (isListType(type))
    return (Array.isArray(value) ? value : [value]).some((item) => hasLargeMistake(item, type.ofType));
  if (isEnumType(type)) return isLarge(value);
  if (!isInputObjectType(type)) return type?.name !== "JSON" && typeof value === "object" && isLarge(value);
  if (!isRecord(value)) return false;
  const fields = type.getFields();
  const names = Object.keys(value);
  return (
    isLarge(names.filter((name) => !fields[name])) ||
    names.some((name) => fields[name] && hasLargeMistake(value[name], fields[name].type))
  );
}

/** Wraps `execute` or `subscribe`, so that refusing large variables takes little time and memory. */
export function withCheckedVariables<Result>(
  run: (args: ExecutionArgs) => Result,
): (args: ExecutionArgs) => Result | ExecutionResult {
  return (args) => {
    const { schema, document, operationName, variableValues } = args;
    if (!isLargerThan(variableValues, SMALL_SIZE)) return run(args);
    for (const { variable, type } of getOperationAST(document, operationName)?.variableDefinitions ?? []) {
      const name = variable.name.value;
      if (!hasLargeMistake(variableValues?.[name], typeFromAST(schema, type))) continue;
      const message = `Variable "$${name}" does not fit its type. The part that is wrong passes the limit of ${MAX_QUOTED_SIZE} characters, so it is not shown.`;
      return { errors: [new GraphQLError(message)] };
    }
    return run({ ...args, options: { maxCoercionErrors: 1 } });
  };
}
