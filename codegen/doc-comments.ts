import { ts } from "ts-morph";

/** A symbol's doc comment or, for a field of a schema, the text of its `.describe(...)`. */
export function docOf(symbol: ts.Symbol, checker: ts.TypeChecker): string | undefined {
  const tags = symbol.getJsDocTags(checker).filter(({ name }) => name === "deprecated");
  const lines = [
    ts.displayPartsToString(symbol.getDocumentationComment(checker)) || descriptionOf(symbol),
    ...tags.map(({ name, text }) => `@${name} ${ts.displayPartsToString(text)}`),
  ];
  return lines.join("\n").trim() || undefined;
}

function descriptionOf(symbol: ts.Symbol): string {
  const declaration = symbol.declarations?.[0];
  let call = declaration && ts.isPropertyAssignment(declaration) ? declaration.initializer : undefined;
  while (call && ts.isCallExpression(call) && ts.isPropertyAccessExpression(call.expression)) {
    const [argument] = call.arguments;
    if (call.expression.name.text === "describe" && argument && ts.isStringLiteralLike(argument)) {
      return argument.text;
    }
    call = call.expression.expression;
  }
  return "";
}
