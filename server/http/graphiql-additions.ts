/** The parameter with which the page asks for its tabs, once it has a key. */
export const TABS_PARAMETER = "tabs";

// GraphiQL gives its first tabs a stale drag offset, so that they jump from under the pointer and miss the click.
const STYLE = `<style>
  .graphiql-tab { transform: none !important }
  #key-form { display: grid; gap: 12px; max-width: 340px; margin: 20vh auto 0; padding: 16px; font: 15px system-ui, sans-serif }
  #key-form :is(input, button) { box-sizing: border-box; width: 100%; padding: 8px; font: inherit }
  #key-form [role="alert"] { min-height: 3em; margin: 0 }
  html:has(#key-form) { color-scheme: light dark }
</style>`;

const KEY_FORM = `<form id="key-form">
  <p>This server needs a key. Every tab sends it, until this page is closed or reloaded.</p>
  <label>API key <input name="key" type="password" required autofocus></label>
  <button>Sign in</button>
  <button type="button" name="skip">Continue without a key</button>
  <p role="alert"></p>
</form>`;

const SCRIPT = `<script>
  // GraphiQL stops a subscription when its tab is left. This runs it again when the tab is shown.
  function resumingSubscriptions() {
    const button = () => document.querySelector(".graphiql-execute-button");
    const isRunning = () => button()?.getAttribute("aria-label").startsWith("Stop");
    const interrupted = new Set();
    let shown;
    return ({ tabs, activeTabIndex }) => {
      const [left, tab] = [shown, tabs[activeTabIndex]];
      shown = tab;
      if (left?.id !== tab.id) {
        if (isRunning() && /^subscription\\b/m.test(left?.query) && !/^mutation\\b/m.test(left.query))
          interrupted.add(left.id);
      } else if (interrupted.delete(tab.id)) {
        // This second call for the tab comes once GraphiQL has read its operation.
        setTimeout(() => shown.id === tab.id && !isRunning() && button().click());
      }
    };
  }

  async function tabsFor(key) {
    if (!/^[!-~]+$/.test(key)) throw new Error("This key has a space or another stray character.");
    const headers = { accept: "text/html", authorization: "Bearer " + key };
    const tabs = await (await fetch("?${TABS_PARAMETER}", { headers })).json();
    if (!tabs) throw new Error("The server does not know this key.");
    return tabs;
  }

  function startGraphiQL(needsKey, render, root, options) {
    const show = (more) => render(root, { ...options, onTabChange: resumingSubscriptions(), ...more });
    if (!needsKey) return show();
    root.innerHTML = ${JSON.stringify(KEY_FORM)};
    const form = root.firstChild;
    // Blank tabs are not stored, or they would take the place of filled-in ones next time.
    const storage = { getItem: () => null, setItem() {}, removeItem() {}, clear() {}, length: 0 };
    form.elements.skip.onclick = () => show({ storage });
    form.onsubmit = (event) => {
      event.preventDefault();
      const key = form.elements.key.value.trim();
      tabsFor(key).then(
        (defaultTabs) => form.isConnected && show({ defaultTabs, additionalHeaders: { authorization: "Bearer " + key } }),
        (error) => (form.querySelector("[role=alert]").textContent = error.message),
      );
    };
  }
</script>`;

/** Adds to GraphiQL's page a prompt for the key, and subscriptions that go on after a change of tab. */
export function withAdditions(page: string, needsKey: boolean): string {
  const render = "YogaGraphiQL.renderYogaGraphiQL";
  return page
    .replace("</head>", () => `${STYLE}${SCRIPT}</head>`)
    .replace(`${render}(`, `startGraphiQL(${needsKey}, ${render}, `);
}
