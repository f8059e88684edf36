// Builds the tool result for an image or binary file.
import { detectImage } from "../data/files/image.ts";
import { saveTemporaryFile } from "../data/files/temporary_file.ts";
import { decodeFile, type EncodedFile } from "../data/source.ts";
import { AppError } from "../util/app_error.ts";
import type { ToolImage } from "./tool.ts";

export interface BinaryFileView {
  readonly file: string;
  readonly bytes: number;
  /** The file's type and, for an image that is not shown, the reason. */
  readonly note: string;
  readonly image?: ToolImage;
  readonly path?: string;
}

/**
 * Returns a supported image inline. With `isLocal`, also saves the file and returns its path, since some clients drop
 * images.
 */
export async function buildBinaryFileView(encoded: EncodedFile, isLocal: boolean): Promise<BinaryFileView> {
  const file = decodeFile(encoded);
  const imageInfo = detectImage(file.bytes);
  const image = imageInfo && !imageInfo.unsupportedReason
    ? { mimeType: imageInfo.mimeType, data: encoded.base64 }
    : undefined;
  const note = imageInfo
    ? `${imageInfo.label}${imageInfo.unsupportedReason ? `, not shown: ${imageInfo.unsupportedReason}` : ""}.`
    : "It is binary, or text that is not UTF-8.";
  if (image || isLocal) {
    return {
      file: file.name,
      bytes: file.bytes.length,
      note,
      image,
      path: isLocal ? await saveTemporaryFile(file) : undefined,
    };
  }
  throw new AppError(
    "not_text",
    `${note} This server cannot save it on your machine: run "mcpmessage read ID --file NAME" with --remote.`,
  );
}
