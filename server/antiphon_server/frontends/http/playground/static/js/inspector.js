// Beside Speak and Listen: the last call's profile, and the code that makes the same call.

import { el } from "./dom.js";
import { waterfall } from "./waterfall.js";

export class Inspector {
  #profile = el("div", { "data-empty": "Make a call to see where its time went." });
  #choices = el("div", { class: "choices", role: "group", "aria-label": "Language of the code" });
  #code = el("pre", { tabindex: 0, role: "group", "aria-label": "Code" });
  #copy = el("button", { class: "quiet", disabled: "", onclick: () => this.#copyCode() }, "Copy");
  #body = el("div", {
    class: "column",
    "data-empty": "Make a call to get the code that repeats it.",
  });
  #chosen;

  /** The code goes at the foot of the view's first column, and the profile in its second. */
  constructor(view) {
    const heading = el("div", { class: "heading" }, el("h2", {}, "Code"), this.#copy);
    const [first, second] = view.children;
    first.append(el("div", { class: "card code" }, heading, this.#body));
    second.append(el("div", { class: "card" }, el("h2", {}, "Profile"), this.#profile));
  }

  /** `snippets` has the code by the name of its language. */
  begin(snippets) {
    this.#say("The profile arrives when the call ends.");
    const choose = (name) => {
      this.#code.textContent = snippets[(this.#chosen = name)];
      this.#copy.textContent = "Copy";
      for (const button of this.#choices.children) button.ariaPressed = button.textContent === name;
    };
    const names = Object.keys(snippets);
    this.#choices.replaceChildren(
      ...names.map((name) => el("button", { onclick: () => choose(name) }, name)),
    );
    this.#body.replaceChildren(this.#choices, this.#code);
    this.#copy.disabled = false;
    choose(this.#chosen ?? names[0]);
  }

  /** Wait for the stream's end, and pass on its profile or its failure. */
  async finish(stream) {
    let profile;
    try {
      return (profile = await stream.done);
    } finally {
      if (profile) this.#profile.replaceChildren(waterfall(profile));
      else this.#say("The call ended without a profile.");
    }
  }

  #say(text) {
    this.#profile.replaceChildren();
    this.#profile.dataset.empty = text;
  }

  async #copyCode() {
    try {
      await navigator.clipboard.writeText(this.#code.textContent);
      this.#copy.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(this.#code); // there is no clipboard without HTTPS
      this.#copy.textContent = "Selected";
    }
  }
}
