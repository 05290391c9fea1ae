import { Command } from "commander";
import { expect, onTestFinished, test, vi } from "vitest";
import { addFilterFlags } from "../../server/cli/flags/filter-flags.js";
import { remoteCommand } from "../../server/cli/flags/remote-flags.js";
import { refuseEmptyValues } from "../../server/cli/flags/values.js";
import { filterOf } from "../../server/cli/remote/filter.js";

function parse(...args: string[]) {
  const program = new Command().exitOverride().configureOutput({ writeErr() {} });
  const command = addFilterFlags(remoteCommand(program, "find", "")).action((_, self) =>
    refuseEmptyValues(self),
  );
  program.parse(["find", ...args], { from: "user" });
  return filterOf(command.opts());
}

test("each flag sets its field of the filter, and no flag sets none", () => {
  const now = vi.spyOn(Date, "now").mockReturnValue(Date.parse("2030-02-01T12:00:00Z"));
  onTestFinished(() => now.mockRestore());
  const flags = `--workflow shop/order --status failure,Aborted --execution-key A-17 --tag a=1 --tag b=2 --id-prefix 01
    --id-suffix ff --ids a,b --ids c
    --created-after 2030-01-31 --created-before 2h --failed-at charge --error TypeError
    --held --no-paused --root --no-continued --undo-blocked`;
  expect(parse(...flags.split(/\s+/))).toStrictEqual({
    namespace: "shop",
    workflowId: "order",
    status: ["FAILURE", "ABORTED"],
    key: "A-17",
    tags: { a: "1", b: "2" },
    idPrefix: "01",
    idSuffix: "ff",
    ids: ["a", "b", "c"],
    createdAfter: new Date("2030-01-31T00:00:00Z"),
    createdBefore: new Date("2030-02-01T10:00:00Z"),
    failedAt: "charge",
    error: "TypeError",
    held: true,
    paused: false,
    root: true,
    continued: false,
    undoBlocked: true,
  });
  expect(parse()).toStrictEqual({});
});

test("--ids takes the lines that another command printed", () => {
  expect(parse("--ids", "a\nb\r\nc, d\n")).toEqual({ ids: ["a", "b", "c", "d"] });
});

test.each(
  addFilterFlags(remoteCommand(new Command(), "find", "")).options.flatMap(({ required, long = "" }) =>
    required ? long : [],
  ),
)("%s with an empty value is an error", (flag) => {
  expect(() => parse(flag, "")).toThrow(flag);
});

test.each([
  ["--tag customer=", "value is empty"],
  ["--workflow shop/", "does not name a workflow"],
  ["--workflow /order", "does not name a workflow"],
  ["--workflow a --workflow b", "only once"],
  ["--workflow shop/order --namespace yard", 'is not in --namespace "yard"'],
  ["--created-after 30", '--created-after "30" is not a time'],
  ["--created-before 2030-01-31T09:00", "a time with its zone"],
])("%s is an error", (flags, message) => {
  expect(() => parse(...flags.split(" "))).toThrow(message);
});
