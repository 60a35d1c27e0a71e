// Which model to run, and with which names. Names belong to the open model, so each control follows the other.
import { make } from "../shared/dom.js";

const FROM_HUB = "hub";

export class ModelChoice {
  hubIds = [];
  trained = [];

  constructor(parts, settings, onChange) {
    Object.assign(this, { parts, settings });
    const choose = (query) => {
      this.set(query);
      onChange();
    };
    parts.model.onchange = () => {
      if (parts.model.value !== FROM_HUB) return choose(JSON.parse(parts.model.value));
      parts.hub.hidden = false;
      parts.hubId.focus();
    };
    parts.hub.onsubmit = (event) => {
      event.preventDefault();
      const model = parts.hubId.value.trim();
      this.hubIds = [model];
      choose({ model });
    };
    parts.find.onsubmit = (event) => {
      event.preventDefault();
      this.setNames(parts.names.value.trim());
      onChange();
    };
    this.set({ model: settings.models[0] });
  }

  /** The `query` is {model, labels?} or {trained}, as the server takes it. */
  set(query) {
    this.query = query;
    if (!query.labels) this.unnamed = query;
    this.parts.names.value = query.labels ?? "";
    this.parts.hub.hidden = true;
    this.list();
  }

  /** Without names, go back to the model that was chosen before them. */
  setNames(labels) {
    this.set(labels ? { model: this.settings.openModel.name, labels } : this.unnamed);
  }

  offerTrained(numbers) {
    this.trained = numbers;
    this.list();
  }

  /** What the threshold belongs to. */
  get key() {
    const { model, trained } = this.query;
    return JSON.stringify({ model, trained });
  }

  get name() {
    return this.query.model ?? trainedName(this.query.trained);
  }

  list() {
    const option = (text, query) => make("option", { value: JSON.stringify(query) }, text);
    const numbers = new Set([...this.trained, this.query.trained].filter(Boolean));
    this.parts.model.replaceChildren(
      ...[...numbers].map((trained) => option(trainedName(trained), { trained })),
      ...[...new Set([...this.settings.models, ...this.hubIds])].map((model) => option(model, { model })),
      make("option", { value: FROM_HUB }, "A model from the Hub…"),
    );
    this.parts.model.value = this.parts.hub.hidden ? this.key : FROM_HUB;
  }
}

function trainedName(number) {
  return `Your model ${number}`;
}
