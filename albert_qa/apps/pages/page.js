"use strict";

const [form, button, context, question, statusLine, passage] = [
  "form", "button", "#context", "#question", "#status", "#passage",
].map((selector) => document.querySelector(selector));

function show(text, answer) {
  if (!answer.text) {
    statusLine.textContent = "No answer in this text.";
    return;
  }
  statusLine.textContent = `${answer.text} (confidence ${answer.confidence.toFixed(2)})`;
  // The offsets count code points, and a JavaScript string counts UTF-16 units.
  const characters = Array.from(text);
  const part = (start, end) => characters.slice(start, end).join("");
  const mark = document.createElement("mark");
  mark.textContent = part(answer.start, answer.end);
  passage.append(part(0, answer.start), mark, part(answer.end));
  mark.scrollIntoView({ block: "center" });
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = context.value;
  button.disabled = true;
  statusLine.textContent = "Reading\u2026";
  passage.replaceChildren();
  try {
    const response = await fetch("answer", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ question: question.value, context: text }),
    });
    const body = await response.json();
    if (response.ok) show(text, body);
    else statusLine.textContent = `Not answered: ${body.detail}`;
  } catch {
    statusLine.textContent = "The server did not answer.";
  } finally {
    button.disabled = false;
  }
});

document.addEventListener("dragover", (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
});

document.addEventListener("drop", (event) => {
  const [file] = event.dataTransfer.files;
  if (!file) return;
  event.preventDefault();
  const reader = new FileReader(); // which, unlike file.text(), reads UTF-16 too
  reader.onload = () => {
    const isText = !/^%PDF-|[\0\ufffd]/.test(reader.result);
    if (isText) context.value = reader.result;
    statusLine.textContent = isText ? "" : `${file.name} is not UTF-8 or UTF-16 text.`;
  };
  reader.readAsText(file);
});
