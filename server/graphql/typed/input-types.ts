import {
  GraphQLBoolean,
  GraphQLEnumType,
  GraphQLError,
  GraphQLFloat,
  GraphQLInputObjectType,
  type GraphQLInputType,
  GraphQLInt,
  GraphQLList,
  GraphQLNonNull,
  GraphQLScalarType,
  type GraphQLSchema,
  GraphQLString,
} from "graphql";
import { isName, pascalCase } from "./names.js";

/** The keywords of JSON Schema that Millrace reads. */
export interface Shape {
  readonly $ref?: string;
  readonly $defs?: Readonly<Record<string, Shape>>;
  readonly type?: string | readonly string[];
  readonly anyOf?: readonly Shape[];
  readonly enum?: readonly unknown[];
  readonly minimum?: number;
  readonly maximum?: number;
  readonly items?: Shape;
  readonly prefixItems?: readonly Shape[];
  readonly properties?: Readonly<Record<string, Shape>>;
  readonly required?: readonly string[];
  readonly additionalProperties?: Shape | boolean;
  readonly patternProperties?: object;
  readonly description?: string;
  readonly examples?: readonly unknown[];
  readonly default?: unknown;
  readonly const?: unknown;
  /** Whether the value as a whole may be left out. */
  readonly "x-optional"?: boolean;
}

const SafeInt = new GraphQLScalarType({
  name: "SafeInt",
  description: "A whole number that, unlike `Int`, may need more than 32 bits.",
  parseValue(value) {
    if (Number.isSafeInteger(value)) return value;
    throw new GraphQLError("Expected a whole number.");
  },
});

/**
 * Converts JSON Schemas to GraphQL input types. A type may accept a value that the workflow's schema refuses, but
 * never refuses one that the schema accepts. A shape that GraphQL cannot express becomes `JSON`.
 */
export class InputTypes {
  readonly #json: GraphQLScalarType;
  readonly #taken: Set<string>;

  constructor(core: GraphQLSchema) {
    this.#json = core.getType("JSON") as GraphQLScalarType;
    this.#taken = new Set([...Object.keys(core.getTypeMap()), SafeInt.name, GraphQLFloat.name]);
  }

  of(root: Shape, name: string): GraphQLInputType {
    const referred = new Map<string, GraphQLInputType>();

    const follow = (reference: string, name: string): GraphQLInputType => {
      if (!referred.has(reference)) {
        // If this reference is reached again while it is being converted, it is recursive, and becomes `JSON` there.
        referred.set(reference, this.#json);
        const target = root.$defs?.[reference.replace("#/$defs/", "")];
        if (target) referred.set(reference, convert(target, name));
      }
      return referred.get(reference) as GraphQLInputType;
    };

    const convert = (shape: Shape, name: string): GraphQLInputType => {
      if (shape.$ref) return follow(shape.$ref, name);
      const choices =
        shape.anyOf ?? (Array.isArray(shape.type) ? shape.type.map((type) => ({ ...shape, type })) : null);
      if (choices) {
        const [only, ...others] = choices.filter(({ type }) => type !== "null");
        return only && others.length === 0 ? optional(convert(only, name)) : this.#json;
      }
      const type = this.#plain(shape, name, convert);
      return type ? new GraphQLNonNull(type) : this.#json;
    };

    const type = convert(root, name);
    return root["x-optional"] || "default" in root ? optional(type) : type;
  }

  #plain(shape: Shape, name: string, convert: Convert): NullableInput | undefined {
    switch (shape.type) {
      case "string":
        return this.#enum(shape, name) ?? GraphQLString;
      case "boolean":
        return GraphQLBoolean;
      case "number":
        return GraphQLFloat;
      case "integer":
        return Math.max(-(shape.minimum ?? -Infinity), shape.maximum ?? Infinity) < 2 ** 31
          ? GraphQLInt
          : SafeInt;
      case "array":
        return shape.items && !shape.prefixItems
          ? new GraphQLList(convert(shape.items, `${name}Item`))
          : this.#json;
      case "object":
        return this.#object(shape, name, convert) ?? this.#json;
      default:
        return undefined;
    }
  }

  #enum({ enum: values = [], description }: Shape, name: string): GraphQLEnumType | undefined {
    const sayable = values.every((value) => isName(value) && !/^(true|false|null)$/.test(value));
    if (values.length === 0 || !sayable) return undefined;
    const config = Object.fromEntries(values.map((value) => [value, { value }]));
    return new GraphQLEnumType({ name: this.#claim(name), description, values: config });
  }

  #object(shape: Shape, name: string, convert: Convert): GraphQLInputObjectType | undefined {
    const properties = Object.entries(shape.properties ?? {});
    // GraphQL would read an absent `constructor` or `toString` off the prototype of the caller's variables.
    const sayable = properties.every(([key]) => isName(key) && !(key in Object.prototype));
    if (properties.length === 0 || !sayable || shape.additionalProperties || shape.patternProperties)
      return undefined;
    const own = this.#claim(name);
    const fields = properties.map(([key, property]) => {
      const type = convert(property, own + pascalCase(key));
      return [
        key,
        { type: shape.required?.includes(key) ? type : optional(type), description: property.description },
      ];
    });
    return new GraphQLInputObjectType({
      name: own,
      description: shape.description,
      fields: Object.fromEntries(fields),
    });
  }

  #claim(wanted: string): string {
    let name = wanted;
    for (let suffix = 2; this.#taken.has(name); suffix++) name = `${wanted}${suffix}`;
    this.#taken.add(name);
    return name;
  }
}

type Convert = (shape: Shape, name: string) => GraphQLInputType;
type NullableInput =
  GraphQLScalarType | GraphQLEnumType | GraphQLInputObjectType | GraphQLList<GraphQLInputType>;

function optional(type: GraphQLInputType): GraphQLInputType {
  return type instanceof GraphQLNonNull ? type.ofType : type;
}
