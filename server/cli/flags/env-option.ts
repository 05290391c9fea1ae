import { type Command, InvalidArgumentError, Option } from "commander";
import { addValue, parseSwitch } from "./values.js";

/**
 * An option that can also be set by its `MILLRACE_*` variable. Commander's own `env()` treats `false` as true, treats
 * an empty variable as a value, cannot hold a list, and prints a secret in its error.
 */
export class EnvOption extends Option {
  readonly variables: string[] = [
    `MILLRACE_${this.name().replace(/^no-/, "").replaceAll("-", "_").toUpperCase()}`,
  ];
  #repeats = false;

  /** May be given many times; its variable holds a list separated by commas. */
  repeatable(): this {
    this.#repeats = true;
    return this.argParser(addValue);
  }

  /** Adds another variable, which is used when the option's own is not set. */
  alsoFrom(variable: string): this {
    this.variables.push(variable);
    return this;
  }

  parseVariable(text: string): unknown {
    if (this.#repeats) return text.split(/\s*,\s*/).filter(Boolean);
    if (!this.required) return parseSwitch(text);
    return this.parseArg ? this.parseArg(text, undefined) : text;
  }
}

/** Sets the options that have only their default from their environment variables. */
export function readEnvironment(command: Command, source: "env" | "config"): void {
  for (const option of command.options.filter((each) => each instanceof EnvOption)) {
    const name = option.attributeName();
    if ((command.getOptionValueSource(name) ?? "default") !== "default") continue;
    const variable = option.variables.find((candidate) => process.env[candidate]?.trim());
    const text = variable && process.env[variable]?.trim();
    if (!text) continue;
    try {
      command.setOptionValueWithSource(name, option.parseVariable(text), source);
    } catch (error) {
      if (!(error instanceof InvalidArgumentError)) throw error;
      throw new Error(`${variable}=${text} is invalid. ${error.message}`);
    }
  }
}
