/** Drops the second click of a double click if the first has put another control under the pointer. */
export function guardDoubleClicks(): void {
  let first: Element | null = null;
  const guard = (event: MouseEvent): void => {
    const control = (event.target as Element).closest("a, button");
    if (event.detail === 1) first = control;
    if (event.detail <= 1 || !control || control === first) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", guard, { capture: true });
}
