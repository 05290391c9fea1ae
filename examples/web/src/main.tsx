import { StrictMode, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import { Approvals } from "./approvals.js";
import { OrderForm } from "./order-form.js";
import { OrderProgress } from "./order-progress.js";

function onHashChange(notify: () => void) {
  addEventListener("hashchange", notify);
  return () => removeEventListener("hashchange", notify);
}

function App() {
  // The order's id is in the address, so a reload or a shared link shows the same order.
  const orderId = useSyncExternalStore(onHashChange, () => location.hash.slice(1));
  return (
    <main>
      <h1>Orders</h1>
      <p className="reconnecting">The server is away. Reconnecting…</p>
      <OrderForm onPlaced={(id) => location.assign(`#${id}`)} />
      {/* Side by side, or else with the order last, so that its progress moves no button. */}
      <div className="columns">
        <Approvals />
        {orderId && <OrderProgress key={orderId} id={orderId} />}
      </div>
    </main>
  );
}

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
