import type { ReactNode } from "react";

interface SectionProps {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}

export function Section({ title, aside, children }: SectionProps): ReactNode {
  return (
    <section className="section" aria-label={title}>
      <header>
        <h3>{title}</h3>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** One line of a `dl.facts`. Without a value it is left out. */
export function Fact({ name, children }: { name: string; children: ReactNode }): ReactNode {
  return (
    children && (
      <>
        <dt>{name}</dt>
        <dd>{children}</dd>
      </>
    )
  );
}
