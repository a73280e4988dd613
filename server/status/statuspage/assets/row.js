// One changed row, with the cells that an update changed.
import { Digits } from "./api.js";
import { cell, marks, span } from "./parts.js";
import { Component, h } from "./preact.js";
import { differenceOf, Text } from "./text.js";

export class Row extends Component {
  shouldComponentUpdate({ row }) { return row !== this.props.row; }

  render({ row, columns }) {
    return h("tr", { class: row.op },
      h("td", { class: "mark", title: row.op }, marks[row.op]),
      columns.map((column) => {
        const [before, after] = [row.before, row.after].map((image) => (image && Object.hasOwn(image, column) ? image[column] : null));
        return row.op === "update" && spell(before) !== spell(after)
          ? cell(column, "changed", change(before, after))
          : cell(column, "", value(row.op === "delete" ? before : after));
      }));
  }
}

function change(before, after) {
  // A variant may go from the text 1 to the number 1.
  const [old, now] = textOf(before) === textOf(after) ? [before, after].map((one) => (one === null ? one : spell(one))) : [before, after];
  const [left, right] = old === null || now === null ? [] : differenceOf(textOf(old), textOf(now));
  return [h("del", {}, value(old, left)), " ", h("ins", {}, value(now, right))];
}

function value(content, differs) {
  if (content === null || content === "") return span("null", content === null ? "null" : "empty");
  return h(Text, { text: textOf(content), differs });
}

const textOf = (content) => (typeof content === "string" ? content : spell(content));

function spell(content) {
  if (content instanceof Digits) return content.text;
  if (Array.isArray(content)) return `[${content.map(spell).join(", ")}]`;
  if (content === null || typeof content !== "object") return JSON.stringify(content);
  return `{${Object.entries(content).map(([key, member]) => `${JSON.stringify(key)}: ${spell(member)}`).join(", ")}}`;
}
