import { File, Image, Paperclip, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, type SyntheticEvent, useRef } from "react";
import { t } from "../i18n";
import { IconButton } from "../ui/controls";
import { isTouch } from "../ui/touch";
import { type Draft, isImage } from "./draft";
import "./message-box.css";

interface Props {
  draft: Draft;
  label: string;
  placeholder: string;
  rows?: number;
  /** Its buttons. Enter submits the form around it. */
  children: ReactNode;
}

export function MessageBox({ draft, label, placeholder, rows = 1, children }: Props): ReactNode {
  const chooser = useRef<HTMLInputElement>(null);
  const attach = (event: SyntheticEvent, files: FileList | null): void => {
    if (!files?.length) return;
    event.preventDefault();
    draft.setFiles([...draft.files, ...files]);
  };
  const onKeyDown = (event: KeyboardEvent<HTMLTextAreaElement>): void => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || isTouch) return;
    event.preventDefault();
    event.currentTarget.form?.requestSubmit();
  };
  return (
    <div
      className="message-box"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => attach(event, event.dataTransfer.files)}
    >
      <textarea
        aria-label={label}
        placeholder={placeholder}
        data-rows={rows}
        rows={rows}
        autoFocus={!isTouch && rows > 1}
        value={draft.text}
        onChange={(event) => draft.setText(event.target.value)}
        onKeyDown={onKeyDown}
        // Text that is copied from a document often comes with a picture of itself.
        onPaste={(event) => {
          if (!event.clipboardData.getData("text/plain")) attach(event, event.clipboardData.files);
        }}
      />
      {draft.files.length > 0 && (
        <ul className="row wraps">
          {draft.files.map((file, index) => (
            <li key={index} className="chip" title={isImage(file) ? undefined : t.chat.goesToWorkspace}>
              {isImage(file) ? <Image /> : <File />}
              <span className="clipped">{file.name}</span>
              <IconButton
                icon={X}
                label={t.common.removeNamed(file.name)}
                onClick={() => draft.setFiles(draft.files.toSpliced(index, 1))}
              />
            </li>
          ))}
        </ul>
      )}
      <div className="row">
        <IconButton icon={Paperclip} label={t.chat.attach} onClick={() => chooser.current?.click()} />
        <input
          ref={chooser}
          type="file"
          multiple
          hidden
          onChange={(event) => {
            attach(event, event.target.files);
            event.target.value = "";
          }}
        />
        <span className="grows" />
        {children}
      </div>
    </div>
  );
}
