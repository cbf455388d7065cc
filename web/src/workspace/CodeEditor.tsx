import { HighlightStyle, LanguageDescription, syntaxHighlighting } from "@codemirror/language";
import { languages } from "@codemirror/language-data";
import { Compartment, EditorState, type Extension } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { basicSetup } from "codemirror";
import { type ReactNode, useEffect, useEffectEvent, useRef } from "react";
import { baseName } from "../ui/format";
import { nonce } from "../ui/nonce";

const COLOURS = HighlightStyle.define([
  { tag: [tags.keyword, tags.tagName, tags.heading], color: "var(--code-keyword)" },
  { tag: [tags.string, tags.regexp, tags.link], color: "var(--code-string)" },
  {
    tag: [tags.number, tags.bool, tags.atom, tags.null, tags.typeName, tags.className, tags.attributeName],
    color: "var(--code-constant)",
  },
  { tag: [tags.function(tags.variableName), tags.function(tags.propertyName)], color: "var(--code-function)" },
  { tag: [tags.comment, tags.meta], color: "var(--muted)" },
]);

interface Props {
  path: string;
  text: string;
  /** Without it, the text can only be read. */
  onChange?: (text: string) => void;
  onSave: () => void;
}

export default function CodeEditor({ path, text: whole, onChange, onSave }: Props): ReactNode {
  // In the document a byte order mark would count as indentation.
  const mark = whole.startsWith("\ufeff") ? "\ufeff" : "";
  const text = whole.slice(mark.length);
  const box = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const changed = useEffectEvent((text: string) => onChange?.(mark + text));
  const save = useEffectEvent(onSave);
  const isReadOnly = !onChange;

  useEffect(() => {
    const view = new EditorView({ parent: box.current ?? undefined, extensions: EditorView.cspNonce.of(nonce) });
    editor.current = view;
    return () => view.destroy();
  }, []);

  useEffect(() => {
    const view = editor.current;
    if (!view || (view.state.facet(EditorState.lineSeparator) && view.state.sliceDoc() === text)) return;
    const grammar = new Compartment();
    const extensions: Extension = [
      basicSetup,
      grammar.of([]),
      syntaxHighlighting(COLOURS),
      // With mixed line ends a carriage return is a character like any other, so that none is rewritten.
      EditorState.lineSeparator.of(text.includes("\r\n") && !/(?<!\r)\n/.test(text) ? "\r\n" : "\n"),
      EditorView.clipboardInputFilter.of((pasted, state) => pasted.replace(/\r?\n/g, state.lineBreak)),
      EditorView.inputHandler.of(typeBeforeReturn),
      EditorState.readOnly.of(isReadOnly),
      EditorView.cspNonce.of(nonce),
      EditorView.contentAttributes.of({ "aria-label": path, tabindex: "0" }),
      keymap.of([{ key: "Mod-s", preventDefault: true, run: () => (save(), true) }]),
      EditorView.updateListener.of((update) => {
        if (update.docChanged) changed(update.state.sliceDoc());
      }),
    ];
    // The same lines stay in view while the file changes under them.
    const { scrollTop } = view.scrollDOM;
    view.setState(EditorState.create({ doc: text, extensions }));
    view.scrollDOM.scrollTop = scrollTop;
    const language = LanguageDescription.matchFilename(languages, baseName(path));
    // Without its grammar it is plain text.
    language?.load().then(
      (support) => view.dispatch({ effects: grammar.reconfigure(support) }),
      () => undefined,
    );
  }, [path, text, isReadOnly]);

  return <div ref={box} className="editor" />;
}

/** What is typed at the end of a line goes before its carriage return. */
function typeBeforeReturn(view: EditorView, from: number, to: number, insert: string): boolean {
  const line = view.state.doc.lineAt(from);
  if (from !== line.to || to !== from || !line.text.endsWith("\r")) return false;
  view.dispatch({
    changes: { from: from - 1, insert },
    selection: { anchor: from - 1 + insert.length },
    userEvent: "input.type",
  });
  return true;
}
