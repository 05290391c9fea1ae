import { ts } from "ts-morph";

export function propertyType(checker: ts.TypeChecker, type: ts.Type, name: string): ts.Type | undefined {
  const property = checker.getPropertyOfType(type, name);
  return property && checker.getTypeOfSymbol(property);
}

/** The members of a union, or the type alone. */
export function membersOf(type: ts.Type): readonly ts.Type[] {
  return type.isUnion() ? type.types : [type];
}

export function admits(type: ts.Type, flags: ts.TypeFlags): boolean {
  return membersOf(type).some((member) => member.flags & flags);
}

export function stringOf(type: ts.Type | undefined): string | undefined {
  return type?.isStringLiteral() ? type.value : undefined;
}

/** The symbol under which the type was declared, unless it is generic or has no name. */
export function declaredSymbol(type: ts.Type): ts.Symbol | undefined {
  if (type.aliasSymbol) return type.aliasTypeArguments ? undefined : type.aliasSymbol;
  const symbol = type.getSymbol();
  const { Interface, Class, Enum } = ts.SymbolFlags;
  const isGeneric = ((type as ts.TypeReference).target?.typeParameters?.length ?? 0) > 0;
  return symbol && symbol.flags & (Interface | Class | Enum) && !isGeneric ? symbol : undefined;
}
