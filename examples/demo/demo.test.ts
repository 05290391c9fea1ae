import { exec } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { IS_LONG } from "../../test/support/mode.js";

test.runIf(IS_LONG)(
  "npm run demo starts, kills, resumes, approves, fails and retries, and exits",
  {
    timeout: 180_000,
  },
  async () => {
    // Without the script that installs what is missing, which the tests have done already.
    const { stdout } = await promisify(exec)("npm run demo --silent --ignore-scripts");
    const recorded = Number(/ABORTED, with (\d) payslips recorded/.exec(stdout)?.[1]);
    const afterResume = stdout.slice(stdout.indexOf("3. Resume"));
    const worked = [...afterResume.matchAll(/payslip (\d) of 6/g)].map(([, number]) => Number(number));
    expect(recorded).toBeGreaterThanOrEqual(2);
    expect(worked).toEqual([1, 2, 3, 4, 5, 6].slice(recorded));
    expect(afterResume).toMatch(
      /waiting at "manager".*ACCEPTED.*FAILURE at "transfer": The bank is not answering/s,
    );
    expect(afterResume).toContain("kept: employees, payslip, payslips, total, manager");
    expect(afterResume).toContain('SUCCESS: {"paid":25200,"approvedBy":"the payroll manager"}');
  },
);
