import {
  type GraphQLField,
  type GraphQLNamedType,
  getNamedType,
  isInterfaceType,
  isLeafType,
  isObjectType,
} from "graphql";
import { coreSchema } from "../../server/graphql/schema.js";

type Field = GraphQLField<unknown, unknown>;

export function fieldsOf(type: GraphQLNamedType | null | undefined): Field[] {
  return isObjectType(type) ? Object.values(type.getFields()) : [];
}

/** Makes selections that between them reach every field by every way, and notes which fields those were. */
export class SchemaWalk {
  readonly visited = new Set<string>();

  /** `argumentsOf` has the arguments of each field that needs some, by `Type.field`. */
  constructor(private readonly argumentsOf: Record<string, string>) {}

  /** A type in `seen` is not gone into again, beyond its own scalars. */
  selections(parent: GraphQLNamedType, field: Field, seen: string[]): string[] {
    const coordinate = `${parent.name}.${field.name}`;
    this.visited.add(coordinate);
    const call =
      coordinate in this.argumentsOf ? `${field.name}(${this.argumentsOf[coordinate]})` : field.name;
    const type = getNamedType(field.type);
    return isLeafType(type) ? [call] : this.within(type, seen).map((inner) => `${call} { ${inner} }`);
  }

  private within(type: GraphQLNamedType, seen: string[]): string[] {
    if (isInterfaceType(type)) {
      const fragments = coreSchema
        .getPossibleTypes(type)
        .flatMap((kind) => this.within(kind, seen).map((inner) => `... on ${kind.name} { ${inner} }`));
      return [fragments.join(" ")];
    }
    const go = (field: Field) => this.selections(type, field, [...seen, type.name]);
    const scalars = fieldsOf(type).filter((field) => isLeafType(getNamedType(field.type)));
    const others = seen.includes(type.name) ? [] : fieldsOf(type).filter((field) => !scalars.includes(field));
    return [`__typename ${scalars.flatMap(go).join(" ")}`, ...others.flatMap(go)];
  }
}
