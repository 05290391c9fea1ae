const { stderr } = process;
const NO_WRAP = "\x1b[?7l";
const WRAP = "\x1b[?7h";

let isShown = false;

/** On a terminal, shows a line in place of the previous one. Does nothing elsewhere. */
export function showStatusLine(text: string): void {
  if (!stderr.isTTY) return;
  eraseStatusLine();
  // The cursor is moved back, so that a line that a step logs overwrites this one instead of following it.
  stderr.write(`${NO_WRAP}${text}\r${WRAP}`);
  isShown = true;
}

export function eraseStatusLine(): void {
  if (isShown) stderr.clearLine(0);
  isShown = false;
}
