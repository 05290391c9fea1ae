import { ts } from "ts-morph";
import { BuilderCall } from "./builder-call.js";
import { docOf } from "./doc-comments.js";
import { type Export, exportsOf } from "./exports.js";
import { type Compilation, describeDiagnostic, locate } from "./programs.js";
import { type Shape, type SignalShapes, union, type WorkflowOutline } from "./shape.js";
import { sortedBy } from "./sorted-by.js";
import { propertyType, stringOf } from "./type-queries.js";
import { TypeReader } from "./type-reader.js";

/** The compiler's codes for a name, export, module or declaration file that is missing, and for a circular type. */
const LOSES_TYPES = new Set([2304, 2305, 2307, 7016, 7022]);

type Warn = (message: string) => void;

/** The workflows that the files export, from the types that the compiler inferred. No code of theirs runs. */
export function readTypeScriptWorkflows({ program, roots }: Compilation, warn: Warn): WorkflowOutline[] {
  const checker = program.getTypeChecker();
  const reader = new TypeReader(checker, warn);
  const all = [...roots.values()].flatMap((file) => exportsOf(file, checker));
  const distinct = new Map(all.map((each) => [each.symbol ?? each.node, each]));

  return [...distinct.values()].flatMap((exported) => {
    const { symbol, node } = exported;
    const type = symbol ? checker.getTypeOfSymbol(symbol) : checker.getTypeAtLocation(node);
    if (type.flags & ts.TypeFlags.Any) warnOfLostTypes(program, node, warn);
    const types = propertyType(checker, type, "~types");
    if (!types) return [];
    return outline({ checker, reader, warn }, exported, checker.getNonNullableType(types)) ?? [];
  });
}

/** A workflow whose imports are not found has the type `any`, and would otherwise be skipped without a warning. */
function warnOfLostTypes(program: ts.Program, declaration: ts.Node, warn: Warn): void {
  const fault = program
    .getSemanticDiagnostics(declaration.getSourceFile())
    .find(({ code }) => LOSES_TYPES.has(code));
  if (fault) warn(`${describeDiagnostic(fault)} Any workflow that depends on this is left out.`);
}

interface Tools {
  readonly checker: ts.TypeChecker;
  readonly reader: TypeReader;
  readonly warn: Warn;
}

function outline(
  { checker, reader, warn }: Tools,
  { symbol, node, value }: Export,
  types: ts.Type,
): WorkflowOutline | undefined {
  const part = (type: ts.Type, name: string): ts.Type =>
    propertyType(checker, type, name) ?? checker.getUnknownType();
  const source = locate(node.getSourceFile(), node.getStart());
  const id = stringOf(part(types, "id"));
  const namespace = stringOf(part(types, "namespace"));
  if (id === undefined || namespace === undefined) {
    const advice = "Make its id and namespace constants, and give it no type annotation";
    const subject = symbol ? `"${symbol.name}"` : "This workflow";
    warn(`${source}: ${subject} is left out, as its type does not say which workflow it is. ${advice}.`);
    return undefined;
  }

  const call = new BuilderCall(checker, value);
  const records = call.records();
  const read = (candidates: readonly ts.Type[], place: string): Shape =>
    union(candidates.map((type) => reader.payload(type, `${source}: ${place}`)));
  const input = reader.argument(part(types, "input"), `${source}: input`);
  const result = read([part(types, "result")], "result");

  const signals = new Map<string, SignalShapes>();
  for (const { name } of part(types, "signals").getProperties()) {
    const declared = part(part(types, "signals"), name);
    const found = records.filter((record) => stringOf(part(record, "signal")) === name);
    const ofWaits = (key: string): Shape =>
      read(
        (found.length > 0 ? found : [declared]).map((wait) => part(wait, key)),
        `signals.${name}.${key}`,
      );
    const data = reader.argument(part(declared, "data"), `${source}: signals.${name}.data`);
    signals.set(name, { data, decision: ofWaits("decision"), held: ofWaits("held") });
  }

  const listed = part(types, "nodes");
  const outputs = new Map<string, ts.Type[]>();
  let hasOtherNodes = listed.getStringIndexType() !== undefined;
  for (const record of records.filter((each) => each.getProperty("node"))) {
    const nodeId = stringOf(part(record, "node"));
    if (nodeId === undefined) hasOtherNodes = true;
    else outputs.set(nodeId, [...(outputs.get(nodeId) ?? []), part(record, "output")]);
  }
  for (const { name } of sortedBy(listed.getProperties(), ({ name }) => name)) {
    if (!outputs.has(name)) outputs.set(name, [part(listed, name)]);
  }
  const nodes = new Map(Array.from(outputs, ([nodeId, output]) => [nodeId, read(output, `nodes.${nodeId}`)]));

  const reported = part(types, "progress");
  const progress = reported.flags & ts.TypeFlags.Unknown ? undefined : read([reported], "progress");
  // The type has the revision even if a function built the workflow. The call has it if its options are a variable.
  const typed = part(types, "revision");
  const revision = typed.isNumberLiteral() ? typed.value : Number(call.option("revision") ?? 1);
  const doc = (symbol && docOf(symbol, checker)) ?? call.option("description")?.toString();
  return { id, namespace, revision, doc, source, input, result, nodes, hasOtherNodes, signals, progress };
}
