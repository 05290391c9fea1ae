import { dirname, relative, resolve } from "node:path";
import { Project, ts } from "ts-morph";

/** These override the project's options, so that files resolve as they do when loaded, and no type is widened. */
const OVERRIDES: ts.CompilerOptions = {
  module: ts.ModuleKind.Preserve,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  strictNullChecks: true,
  allowJs: true,
  checkJs: true,
  resolveJsonModule: true,
};

const DEFAULTS: ts.CompilerOptions = { strict: true, target: ts.ScriptTarget.ESNext, types: ["*"] };

// An unknown option, which a later TypeScript may have (two codes), and an empty list of files (two more).
const HARMLESS_IN_CONFIG = [5023, 5025, 18002, 18003];

export interface Compilation {
  readonly program: ts.Program;
  /** The files that were asked for, by the paths that they were given as. */
  readonly roots: ReadonlyMap<string, ts.SourceFile>;
}

/** Creates one program for each `tsconfig.json` that applies to some of the files, with only what they import. */
export function compile(files: readonly string[], tsconfig: string | undefined): Compilation[] {
  const configs = new Configs();
  const groups = new Map<ts.ParsedCommandLine | undefined, string[]>();
  for (const file of files) {
    const config = tsconfig ? configs.read(tsconfig) : configs.governing(file);
    groups.set(config, [...(groups.get(config) ?? []), file]);
  }
  return Array.from(groups, ([config, members]) => {
    const project = new Project({ compilerOptions: optionsFor(config), skipFileDependencyResolution: true });
    // Declaration files can declare global types, which nothing imports.
    for (const name of config?.fileNames ?? [])
      if (/\.d\.[cm]?ts$/.test(name)) project.addSourceFileAtPath(name);
    const roots = new Map(
      members.map((file) => [file, project.addSourceFileAtPath(resolve(file)).compilerNode]),
    );
    return { program: project.getProgram().compilerObject, roots };
  });
}

function optionsFor(config: ts.ParsedCommandLine | undefined): ts.CompilerOptions {
  const own = config?.options;
  return { ...DEFAULTS, ...own, ...OVERRIDES, customConditions: ["node", ...(own?.customConditions ?? [])] };
}

class Configs {
  readonly #parsed = new Map<string, ts.ParsedCommandLine>();

  /** Returns the nearest configuration, or the project that it references for this file, as in Vite's templates. */
  governing(file: string): ts.ParsedCommandLine | undefined {
    const path = ts.findConfigFile(dirname(resolve(file)).replaceAll("\\", "/"), ts.sys.fileExists);
    if (!path) return undefined;
    const nearest = this.read(path);
    const referenced = (nearest.projectReferences ?? []).map((reference) =>
      ts.resolveProjectReferencePath(reference),
    );
    const candidates = [nearest, ...referenced.filter(ts.sys.fileExists).map((each) => this.read(each))];
    return (
      candidates.find(({ fileNames }) => fileNames.some((name) => resolve(name) === resolve(file))) ?? nearest
    );
  }

  read(path: string): ts.ParsedCommandLine {
    const parsed = this.#parsed.get(path) ?? parse(path);
    this.#parsed.set(path, parsed);
    return parsed;
  }
}

function parse(path: string): ts.ParsedCommandLine {
  const refuse = (diagnostic: ts.Diagnostic): never => {
    throw new Error(describeDiagnostic(diagnostic));
  };
  const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic: refuse };
  const parsed = ts.getParsedCommandLineOfConfigFile(resolve(path), undefined, host) as ts.ParsedCommandLine;
  const fault = ts
    .getConfigFileParsingDiagnostics(parsed)
    .find(({ code }) => !HARMLESS_IN_CONFIG.includes(code));
  if (!fault) return parsed;
  throw new Error(
    `${fault.file ? "" : `${relative(".", path)}: `}${describeDiagnostic(fault)} Codegen reads it with TypeScript ${ts.version}. ` +
      "Correct it, or give another with --tsconfig.",
  );
}

export function describeDiagnostic({ file, start, messageText }: ts.Diagnostic): string {
  const message = ts.flattenDiagnosticMessageText(messageText, " ");
  return file ? `${locate(file, start ?? 0)}: ${message}` : message;
}

export function locate(file: ts.SourceFile, position: number): string {
  const { line, character } = file.getLineAndCharacterOfPosition(position);
  return `${relative(".", file.fileName)}:${line + 1}:${character + 1}`;
}
