import { ts } from "ts-morph";
import { initializerOf } from "./exports.js";
import { sortedBy } from "./sorted-by.js";
import { membersOf, propertyType, stringOf } from "./type-queries.js";

/** The `workflow(options, build)` call in a declaration. It has information that the workflow's type lacks. */
export class BuilderCall {
  readonly #checker: ts.TypeChecker;
  readonly #arguments: readonly ts.Expression[];

  constructor(checker: ts.TypeChecker, value: ts.Expression | undefined) {
    this.#checker = checker;
    this.#arguments = value && ts.isCallExpression(value) ? value.arguments : [];
  }

  /** The value of an option, if it is a constant. */
  option(name: string): string | number | ts.PseudoBigInt | undefined {
    const [options] = this.#arguments;
    const option = options && this.#checker.getTypeAtLocation(options).getProperty(name);
    const value = option && (initializerOf(option) ?? ts.getNameOfDeclaration(option.valueDeclaration));
    const type = value && this.#checker.getTypeAtLocation(value);
    return type?.isLiteral() ? type.value : undefined;
  }

  /**
   * The builder's record of each node and wait, in the order in which `build` adds them. The workflow's own
   * type lists only those that lead to its result.
   */
  records(): ts.Type[] {
    const checker = this.#checker;
    const records = new Set<ts.Type>();
    const visit = (node: ts.Node): void => {
      // A nested function runs for each message, and adds no nodes.
      if (ts.isFunctionLike(node)) return;
      ts.forEachChild(node, visit);
      if (!ts.isCallExpression(node)) return;
      const upstream = propertyType(checker, checker.getTypeAtLocation(node), "~nodes");
      const added = (upstream ? membersOf(upstream) : []).filter((record) => !records.has(record));
      const idOf = (record: ts.Type): string => stringOf(propertyType(checker, record, "node")) ?? "";
      for (const record of sortedBy(added, idOf)) records.add(record);
    };
    const build = this.#arguments[1];
    if (build && (ts.isArrowFunction(build) || ts.isFunctionExpression(build))) visit(build.body);
    return [...records];
  }
}
