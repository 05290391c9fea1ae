import { ts } from "ts-morph";
import { sortedBy } from "./sorted-by.js";

/**
 * The candidates for workflows in a file: its exports, and the members of a list or object that is its default
 * export.
 */
export function exportsOf(file: ts.SourceFile, checker: ts.TypeChecker): ts.Symbol[] {
  // `getSymbolAtLocation` knows ES modules only, and not CommonJS ones.
  const module = (file as { symbol?: ts.Symbol }).symbol;
  const named = sortedBy(module ? checker.getExportsOfModule(module) : [], ({ name }) => name);
  const whole = ["default", "export="].flatMap((name) => module?.exports?.get(name as ts.__String) ?? []);
  const members = whole.flatMap((symbol) => membersOf(origin(symbol, checker), checker));
  return [...named, ...whole, ...members].map((symbol) => origin(symbol, checker));
}

/** Returns the expression that initialises a variable, a field or an export. */
export function initializerOf({ valueDeclaration: declaration }: ts.Symbol): ts.Expression | undefined {
  if (!declaration) return undefined;
  if (ts.isExportAssignment(declaration)) return declaration.expression;
  const assignment = ts.isPropertyAccessExpression(declaration) ? declaration.parent : declaration;
  if (ts.isBinaryExpression(assignment)) return assignment.right;
  return ts.isVariableDeclaration(declaration) || ts.isPropertyAssignment(declaration)
    ? declaration.initializer
    : undefined;
}

function membersOf(symbol: ts.Symbol, checker: ts.TypeChecker): ts.Symbol[] {
  const value = initializerOf(symbol);
  if (value && ts.isArrayLiteralExpression(value)) {
    return value.elements.flatMap((element) => checker.getSymbolAtLocation(element) ?? []);
  }
  return value && ts.isObjectLiteralExpression(value) ? checker.getTypeAtLocation(value).getProperties() : [];
}

/** Follows re-exports and aliases to the declaration. */
function origin(symbol: ts.Symbol, checker: ts.TypeChecker): ts.Symbol {
  const seen = new Set<ts.Symbol>();
  let current = symbol;
  for (let next: ts.Symbol | undefined = symbol; next && !seen.has(next); next = referent(next, checker)) {
    seen.add(next);
    current = next;
  }
  return current;
}

function referent(symbol: ts.Symbol, checker: ts.TypeChecker): ts.Symbol | undefined {
  if (symbol.flags & ts.SymbolFlags.Alias) return checker.getAliasedSymbol(symbol);
  const value = initializerOf(symbol);
  return value && ts.isIdentifier(value)
    ? checker.getSymbolAtLocation(value)
    : checker.getShorthandAssignmentValueSymbol(symbol.valueDeclaration);
}
