export { EvaluationError, ExpressionSyntaxError } from "./errors.js";
export { compileExpression, LOOP_VARIABLES, TIME_VARIABLES } from "./expression.js";
export { compiledOnFirstUse } from "./on-first-use.js";
export {
  compileJsonText,
  compilePlaceholders,
  compileRequiredPlaceholders,
  compileUrl,
  namesSecret,
  type PlaceholderScope,
} from "./placeholders.js";
export { compileSimpleTest } from "./simple-test.js";
export type { Subject } from "./subject.js";
export { compileTemplate } from "./template.js";
