import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { bytes } from "../api/client";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Dialog } from "../ui/Dialog";
import { dataUrl } from "../ui/files";
import { Loaded } from "../ui/states";

export function textOf(content: Api["Content"][]): string {
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

export function hasImages(content: Api["Content"][]): boolean {
  return content.some((part) => part.type === "image");
}

export function Images({ id, content }: { id: string; content: Api["Content"][] }): ReactNode {
  return (
    hasImages(content) && (
      <div className="images">
        {content.map((part, index) => part.type === "image" && <StoredImage key={index} id={id} image={part} />)}
      </div>
    )
  );
}

function StoredImage({ id, image }: { id: string; image: { blob: string; media_type: string } }): ReactNode {
  const [isLarge, setLarge] = useState(false);
  const source = useQuery({
    queryKey: ["blob", id, image.blob],
    queryFn: async () =>
      dataUrl(await (await bytes(id, `blobs/${encodeURIComponent(image.blob)}`)).blob(), image.media_type),
    staleTime: Infinity,
  });
  return (
    <Loaded query={source}>
      {(source) => (
        <>
          <button type="button" title={t.chat.enlarge} onClick={() => setLarge(true)}>
            <img src={source} alt={t.chat.image} />
          </button>
          {isLarge && (
            <Dialog title={t.chat.image} className="large" onClose={() => setLarge(false)}>
              <img src={source} alt="" />
            </Dialog>
          )}
        </>
      )}
    </Loaded>
  );
}
