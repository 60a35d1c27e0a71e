// The open tab is part of the address, so that a reload, Back and signing in all return to it.

export class Tabs {
  constructor(root) {
    this.buttons = [...root.querySelectorAll("[role=tab]")];
  }

  /** Each of `tabs`, by its panel's id, has `setActive(isActive)`. */
  start(tabs, first) {
    Object.assign(this, { tabs, first });
    for (const button of this.buttons) button.onclick = () => this.open(button.getAttribute("aria-controls"));
    addEventListener("hashchange", () => this.show());
    this.show();
  }

  open(name) {
    location.hash = name;
  }

  show() {
    const asked = location.hash.slice(1);
    const current = Object.hasOwn(this.tabs, asked) ? asked : this.first;
    for (const button of this.buttons) {
      const name = button.getAttribute("aria-controls");
      button.ariaSelected = name === current;
      document.getElementById(name).hidden = name !== current;
      this.tabs[name].setActive(name === current);
    }
  }
}
