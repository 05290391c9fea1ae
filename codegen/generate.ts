import { resolve } from "node:path";
import { clashFinder, currentRevisions } from "../sdk/format/revisions.js";
import { DEFAULT_NAMESPACE } from "../sdk/format/workflow.js";
import { printClientModule } from "./client-module.js";
import type { GeneratedClient, GenerateOptions } from "./generate-client.js";
import { readJsonWorkflows } from "./json-workflows.js";
import { compile, describeDiagnostic } from "./programs.js";
import type { WorkflowOutline } from "./shape.js";
import { sortedBy } from "./sorted-by.js";
import { readTypeScriptWorkflows } from "./typescript-workflows.js";
import { findWorkflowFiles, isJsonFile } from "./workflow-files.js";

export async function generate({ paths, tsconfig }: GenerateOptions): Promise<GeneratedClient> {
  const files = sortedBy(await findWorkflowFiles(paths), (file) => resolve(file));
  const jsonFiles = files.filter(isJsonFile);
  const outlines = (await Promise.all(jsonFiles.map(readJsonWorkflows))).flat();
  const sourceFiles = new Set(jsonFiles.map((file) => resolve(file)));
  const warnings = new Set<string>();

  for (const compilation of compile(
    files.filter((file) => !isJsonFile(file)),
    tsconfig,
  )) {
    const { program } = compilation;
    for (const file of program.getSourceFiles()) {
      if (file.fileName.includes("/node_modules/")) continue;
      const [fault] = program.getSyntacticDiagnostics(file);
      if (fault) throw new Error(describeDiagnostic(fault));
      sourceFiles.add(resolve(file.fileName));
    }
    outlines.push(...readTypeScriptWorkflows(compilation, (message) => warnings.add(message)));
  }
  if (outlines.length === 0) {
    throw new Error([`No exported workflow was found in ${paths.join(", ")}.`, ...warnings].join("\n"));
  }

  const workflows = byKey(withChildSignals(currentOf(outlines)));
  return {
    code: printClientModule(workflows),
    workflows: [...workflows.keys()],
    warnings: [...warnings],
    sourceFiles: [...sourceFiles],
  };
}

/** Returns the current revision of each workflow. Throws if two sources define it; older revisions may clash. */
function currentOf(outlines: readonly WorkflowOutline[]): WorkflowOutline[] {
  // Reversed, so that the first is used if one source defines a revision twice.
  const current = new Set(currentRevisions(outlines.toReversed()));
  const findClash = clashFinder<WorkflowOutline>((first, other) => first.source === other.source);
  for (const outline of outlines.toSorted((a, b) => b.revision - a.revision)) {
    const first = findClash(outline);
    if (first && current.has(first)) {
      const advice = "Give one another id or namespace, or a higher revision written as a number";
      throw new Error(
        `${first.source} and ${outline.source} are both the workflow "${outline.id}". ${advice}.`,
      );
    }
  }
  return [...current];
}

/** A parent takes the signals of its descendants too. */
function withChildSignals(outlines: readonly WorkflowOutline[]): WorkflowOutline[] {
  return outlines.map((outline) => {
    // A Set visits what is added while it is being walked.
    const tree = new Set([outline]);
    for (const { namespace, childIds } of tree)
      for (const other of childIds ? outlines : [])
        if (other.namespace === namespace && childIds?.includes(other.id)) tree.add(other);
    const signals = new Map(outline.signals);
    for (const [name, shapes] of [...tree].flatMap((each) => [...each.signals]))
      if (!signals.has(name)) signals.set(name, shapes);
    return { ...outline, signals };
  });
}

/** A workflow's key is its id. If namespaces share an id, the key is `namespace/id` outside the default namespace. */
function byKey(outlines: readonly WorkflowOutline[]): Map<string, WorkflowOutline> {
  const keyed = outlines.map((outline): [string, WorkflowOutline] => {
    const { id, namespace } = outline;
    const isShared = outlines.some((other) => other !== outline && other.id === id);
    return [isShared && namespace !== DEFAULT_NAMESPACE ? `${namespace}/${id}` : id, outline];
  });
  return new Map(sortedBy(keyed, ([key]) => key));
}
