import type { ReactNode } from "react";

interface CheckboxProps {
  label: string;
  isChecked: boolean;
  onChange: (isChecked: boolean) => void;
  /** Whether only screen readers are given the label. */
  hidesLabel?: boolean;
}

export function Checkbox({ label, isChecked, onChange, hidesLabel }: CheckboxProps): ReactNode {
  return (
    <label className="checkbox">
      <input
        type="checkbox"
        aria-label={label}
        checked={isChecked}
        onChange={({ target }) => onChange(target.checked)}
      />
      {!hidesLabel && label}
    </label>
  );
}
