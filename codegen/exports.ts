import { ts } from "ts-morph";
import { sortedBy } from "./sorted-by.js";

/** An exported value, which may be a workflow. */
export interface Export {
  /** Its declaration or, if it is written inside a list, its expression. */
  readonly node: ts.Node;
  /** Absent for an expression inside a list. */
  readonly symbol?: ts.Symbol;
  readonly value: ts.Expression | undefined;
}

/** Returns a file's exports, and the members of a list or object that is its default export. */
export function exportsOf(file: ts.SourceFile, checker: ts.TypeChecker): Export[] {
  // `getSymbolAtLocation` knows ES modules only, and not CommonJS ones.
  const module = (file as { symbol?: ts.Symbol }).symbol;
  const named = sortedBy(module ? checker.getExportsOfModule(module) : [], ({ name }) => name);
  const whole = ["default", "export="].flatMap((name) => module?.exports?.get(name as ts.__String) ?? []);
  const wholes = whole.flatMap((symbol) => declaredAs(symbol, checker));
  const members = wholes.flatMap(({ value }) => membersOf(value, checker, new Set()));
  return [...named.flatMap((symbol) => declaredAs(symbol, checker)), ...wholes, ...members];
}

/** Returns the expression that initialises a variable, a field or an export. */
export function initializerOf({ valueDeclaration: declaration }: ts.Symbol): ts.Expression | undefined {
  if (!declaration) return undefined;
  if (ts.isExportAssignment(declaration)) return unwrapped(declaration.expression);
  const assignment = ts.isPropertyAccessExpression(declaration) ? declaration.parent : declaration;
  if (ts.isBinaryExpression(assignment)) return unwrapped(assignment.right);
  return ts.isVariableDeclaration(declaration) || ts.isPropertyAssignment(declaration)
    ? declaration.initializer && unwrapped(declaration.initializer)
    : undefined;
}

/** Removes parentheses, `as` and `satisfies`. */
function unwrapped(value: ts.Expression): ts.Expression {
  return ts.isParenthesizedExpression(value) || ts.isAsExpression(value) || ts.isSatisfiesExpression(value)
    ? unwrapped(value.expression)
    : value;
}

function declaredAs(alias: ts.Symbol, checker: ts.TypeChecker): Export[] {
  const symbol = origin(alias, checker);
  const node = symbol.valueDeclaration;
  return node ? [{ node, symbol, value: initializerOf(symbol) }] : [];
}

/** `opened` has the lists that have been read, since a list may be spread into itself. */
function membersOf(
  value: ts.Expression | undefined,
  checker: ts.TypeChecker,
  opened: Set<ts.Node>,
): Export[] {
  if (value && ts.isObjectLiteralExpression(value)) {
    const fields = checker.getTypeAtLocation(value).getProperties();
    return fields.flatMap((field) => declaredAs(field, checker));
  }
  if (!value || !ts.isArrayLiteralExpression(value) || opened.has(value)) return [];
  opened.add(value);
  return value.elements.flatMap((element) => {
    const isSpread = ts.isSpreadElement(element);
    const node = unwrapped(isSpread ? element.expression : element);
    const symbol = checker.getSymbolAtLocation(node);
    const items = symbol ? declaredAs(symbol, checker) : [{ node, value: node }];
    return isSpread ? items.flatMap((list) => membersOf(list.value, checker, opened)) : items;
  });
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
