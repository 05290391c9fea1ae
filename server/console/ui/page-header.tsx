import { type ReactNode, useEffect } from "react";

interface PageHeaderProps {
  /** For the browser's tab and history. */
  title: string;
  /** The default is the title. */
  heading?: ReactNode;
  subtitle?: ReactNode;
  children?: ReactNode;
}

export function PageHeader({ title, heading = title, subtitle, children }: PageHeaderProps): ReactNode {
  useEffect(() => {
    document.title = `${title} · Millrace`;
  }, [title]);
  return (
    <header className="page-header">
      <div>
        <h1>{heading}</h1>
        {subtitle && <p className="muted">{subtitle}</p>}
      </div>
      <div className="actions">{children}</div>
    </header>
  );
}
