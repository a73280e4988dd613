// Asks for a token.
import { token } from "./api.js";
import { problem } from "./parts.js";
import { Component, h } from "./preact.js";

export class SignIn extends Component {
  submit = (event) => {
    event.preventDefault();
    const typed = event.target.elements.token.value.trim();
    // No token has such a character, and a browser would refuse to send most of them.
    const [foreign] = typed.match(/[^ -~]/u) ?? [];
    event.target.reset();
    this.setState({ foreign });
    if (foreign) return;
    token.set(typed);
    this.props.onToken();
  };

  render({ refusal }, { foreign }) {
    const fault = foreign
      ? `The token has the character ${foreign}, and tokens are plain ASCII. Copy it again, without any quotes around it.`
      : token.get() && refusal;
    return h("form", { id: "login", onSubmit: this.submit },
      h("div", { role: "alert" }, fault && problem(fault)),
      h("label", {}, "This server needs a token ", h("input", { type: "password", name: "token", autocomplete: "off", required: true })),
      " ", h("button", {}, "Sign in"));
  }
}
