import type { Command } from "commander";
import { EnvOption } from "./flags/env-option.js";
import { addServerFlags, executionOptions, logOptions } from "./flags/server-flags.js";
import { choice } from "./flags/values.js";

const PATH = "a .ts, .js or .json file, or a folder of them";
const WORKFLOW = ["--workflow <id>", "which one, when there are several"] as const;
const TSCONFIG = ["--tsconfig <file>", "the project's compiler settings (default: the nearest)"] as const;

export function addLocalCommands(program: Command): void {
  program
    .command("init")
    .description("write a first workflow into this project")
    .argument("[folder]", "where to write it", "workflows")
    .action(async (folder) => (await import("./commands/init.js")).init(folder));

  addServerFlags(program.command("serve"))
    .description("run the engine and its GraphQL API")
    .argument("[paths...]", PATH)
    .action(async (paths, flags) => (await import("./commands/serve.js")).serve(paths, flags));

  addServerFlags(program.command("dev"))
    .description("serve, and on each save reload the workflows and regenerate the client")
    .argument("[paths...]", PATH, ["workflows"])
    .addOption(new EnvOption("--out <file>", "where to write the client").default("millrace.gen.ts"))
    .addOption(new EnvOption("--no-codegen", "write no client"))
    .addOption(new EnvOption(...TSCONFIG))
    .action(async (paths, flags) => (await import("./commands/dev.js")).dev(paths, flags));

  const run = program
    .command("run")
    .description("run one execution on a throwaway database, and print its results")
    .argument("<path>", PATH)
    .option(...WORKFLOW)
    .option("--input <json>", "JSON, @FILE, or - for standard input")
    // No environment variable sets this, so that a trial run cannot use a real database by accident.
    .option("--database-url <url>", "run it on this PostgreSQL, and keep it there")
    .action(async (path, flags) => (await import("./commands/run.js")).run(path, flags));
  for (const option of [...executionOptions(), ...logOptions("warn")]) run.addOption(option);

  program
    .command("validate")
    .description("print every problem of the workflows")
    .argument("<paths...>", PATH)
    .action(async (paths) => (await import("./commands/validate.js")).validate(paths));

  program
    .command("compile")
    .description("print a workflow's graph")
    .argument("<path>", PATH)
    .option(...WORKFLOW)
    .option("--format <format>", "json or mermaid", choice(["json", "mermaid"]), "json")
    .action(async (path, flags) => (await import("./commands/compile.js")).compile(path, flags));

  program
    .command("codegen")
    .description("write a client that is typed by the workflows")
    .argument("<paths...>", PATH)
    .requiredOption("--out <file>", "where to write it")
    .option("--schema <file>", "also write the GraphQL schema")
    .option(...TSCONFIG)
    .option("--check", "write nothing, and fail if a file is out of date")
    .action(async (paths, flags) => (await import("./commands/codegen.js")).codegen(paths, flags));
}
