import { ts } from "ts-morph";
import { docOf } from "./doc-comments.js";
import { scalarText } from "./scalars.js";
import { type Element, type Field, type Form, type Shape, text, UNKNOWN, union } from "./shape.js";
import { sortedBy } from "./sorted-by.js";
import { admits, declaredSymbol, membersOf, propertyType } from "./type-queries.js";

const { TypeFlags } = ts;
const NOTHING = TypeFlags.Undefined | TypeFlags.Void;
const NULL = text("null");
const UNDEFINED = text("undefined");
const NEVER = text("never");

/** A type nested deeper than this is assumed to be a generic that creates a new type at each level. */
const MAX_DEPTH = 100;

/** Types that JSON writes as `{}` or misrepresents. Other such types are recognised by their `Symbol.toStringTag`. */
const OPAQUE = /^(ReadonlyMap|ReadonlySet|RegExp|Error|Function)$/;

class EndlessType extends Error {
  constructor(readonly outermost: ts.Type) {
    super();
  }
}

/** Turns the compiler's types into the shapes that their values have as JSON. */
export class TypeReader {
  readonly #checker: ts.TypeChecker;
  readonly #warn: (message: string) => void;
  readonly #shapes = new Map<ts.Type, Shape>();
  readonly #reading: ts.Type[] = [];

  constructor(checker: ts.TypeChecker, warn: (message: string) => void) {
    this.#checker = checker;
    this.#warn = warn;
  }

  /** A payload or a list's item, where `undefined` is written as null. `place` names it in warnings. */
  payload(type: ts.Type, place: string): Shape {
    return this.#orElse(NULL, type, place);
  }

  /** What a caller passes, and may leave out if the schema allows. */
  argument(type: ts.Type, place: string): Shape {
    return this.#orElse(UNDEFINED, type, place);
  }

  #orElse(absent: Shape, type: ts.Type, place: string): Shape {
    return admits(type, NOTHING)
      ? union([...this.#apartFromNothing(type, place), absent])
      : this.#read(type, place);
  }

  /** Asks the compiler for the rest of the union instead of listing its members, which preserves their names. */
  #apartFromNothing(type: ts.Type, place: string): Shape[] {
    const rest = type.isUnion() ? this.#read(this.#checker.getNonNullableType(type), place) : NEVER;
    return admits(type, TypeFlags.Null) ? [rest, NULL] : [rest];
  }

  #read(type: ts.Type, place: string): Shape {
    const known = this.#shapes.get(type);
    if (known) return known;
    const scalar = scalarText(type, this.#checker);
    if (scalar) return text(scalar);
    const obstacle = this.#obstacleIn(type);
    if (obstacle) return this.#giveUp(place, obstacle);

    const toJSON = type.isUnion()
      ? undefined
      : propertyType(this.#checker, type, "toJSON")?.getCallSignatures()[0];
    const written = toJSON?.getReturnType();
    const symbol = written ? undefined : declaredSymbol(type);
    const shape: Shape = {
      form: UNKNOWN.form,
      name: symbol?.name,
      doc: symbol && docOf(symbol, this.#checker),
    };
    const depth = this.#reading.push(type);
    this.#shapes.set(type, shape);
    try {
      if (depth > MAX_DEPTH) throw new EndlessType(this.#outermostLike(type));
      shape.form = written
        ? { kind: "union", members: [this.payload(written, place)] }
        : this.#formOf(type, place);
    } catch (error) {
      if (!(error instanceof EndlessType) || error.outermost !== type) throw error;
      this.#giveUp(place, "is a type that nests without end");
    } finally {
      this.#reading.pop();
    }
    return shape;
  }

  #formOf(type: ts.Type, place: string): Form {
    const checker = this.#checker;
    if (type.isUnion()) {
      const members = admits(type, TypeFlags.Null)
        ? this.#apartFromNothing(type, place)
        : membersOf(type).map((member) => this.#read(member, place));
      return { kind: "union", members };
    }
    const parts = type.isIntersection() ? type.types : [type];
    const tuple = parts.find((part) => checker.isTupleType(part));
    if (tuple) return this.#tupleOf(tuple as ts.TupleTypeReference, place);
    const item = parts.some((part) => checker.isArrayLikeType(part)) && type.getNumberIndexType();
    if (item)
      return { kind: "array", item: this.payload(item, `${place}[]`), readonly: !type.getProperty("push") };

    const indexes = checker.getIndexInfosOfType(type).flatMap(({ keyType, type: value }) => {
      const key = scalarText(keyType, checker);
      return key ? [{ key, shape: this.#fieldValue(value, `${place}[${key}]`) }] : [];
    });
    if (type.flags & TypeFlags.NonPrimitive) indexes.push({ key: "string", shape: UNKNOWN });
    const fields = sortedBy(checker.getPropertiesOfType(type), placeInSource);
    return { kind: "object", fields: fields.flatMap((field) => this.#fieldOf(field, place) ?? []), indexes };
  }

  #tupleOf(tuple: ts.TupleTypeReference, place: string): Form {
    const types = this.#checker.getTypeArguments(tuple);
    const elements = tuple.target.elementFlags.map((flags, index): Element => {
      const [type, at] = [types[index] as ts.Type, `${place}[${index}]`];
      if (flags & ts.ElementFlags.Optional)
        return { shape: this.#fieldValue(type, at), presence: "optional" };
      return {
        shape: this.payload(type, at),
        presence: flags & ts.ElementFlags.Variable ? "rest" : "required",
      };
    });
    return { kind: "tuple", elements, readonly: tuple.target.readonly };
  }

  #fieldOf(property: ts.Symbol, place: string): Field | undefined {
    if (!isWritten(property)) return undefined;
    const type = this.#checker.getTypeOfSymbol(property);
    return {
      key: property.name,
      shape: this.#fieldValue(type, `${place}.${property.name}`),
      optional: Boolean(property.flags & ts.SymbolFlags.Optional) || admits(type, NOTHING),
      doc: docOf(property, this.#checker),
    };
  }

  /** JSON leaves out a field that is `undefined`. */
  #fieldValue(type: ts.Type, place: string): Shape {
    return admits(type, NOTHING) ? union(this.#apartFromNothing(type, place)) : this.#read(type, place);
  }

  #obstacleIn(type: ts.Type): string | undefined {
    if (type.flags & TypeFlags.Any) return "is any, or comes from an import that was not found";
    if (type.isUnion()) return undefined;
    if (type.getCallSignatures().length + type.getConstructSignatures().length > 0) {
      return "is a function, which JSON cannot hold";
    }
    const isPlain =
      type.flags & (TypeFlags.Object | TypeFlags.Intersection | TypeFlags.NonPrimitive) &&
      !OPAQUE.test(type.getSymbol()?.name ?? "") &&
      !type.getProperties().some(({ name }) => name.startsWith("__@toStringTag@"));
    return isPlain ? undefined : `is of type ${this.#checker.typeToString(type)}, which JSON cannot hold`;
  }

  #outermostLike(type: ts.Type): ts.Type {
    const declared = (each: ts.Type): ts.Symbol | undefined => each.aliasSymbol ?? each.getSymbol();
    const lately = new Set(this.#reading.slice(-MAX_DEPTH / 2).map(declared));
    const repeats = (each: ts.Type): boolean =>
      !this.#checker.isArrayType(each) && lately.has(declared(each));
    return this.#reading.find(repeats) ?? type;
  }

  #giveUp(place: string, reason: string): Shape {
    this.#warn(`${place} ${reason}. The client has it as unknown.`);
    return UNKNOWN;
  }
}

/** JSON writes no symbol, no `#private` field, and nothing that lives on a prototype. */
function isWritten({ escapedName, declarations = [] }: ts.Symbol): boolean {
  const isInherited = (declaration: ts.Declaration): boolean =>
    ts.isMethodSignature(declaration) ||
    (ts.isClassLike(declaration.parent) &&
      (ts.isMethodDeclaration(declaration) || ts.isAccessor(declaration)));
  return !/^__[@#]/.test(escapedName as string) && !declarations.some(isInherited);
}

/** The compiler's own order can depend on what it checked earlier. */
function placeInSource({ name, declarations }: ts.Symbol): string {
  const declaration = declarations?.[0];
  const position = String(declaration?.pos ?? 0).padStart(10, "0");
  return `${declaration?.getSourceFile().fileName.split("/").at(-1) ?? ""} ${position} ${name}`;
}
