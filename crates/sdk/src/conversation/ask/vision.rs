//! Puts words in the place of images that the agent's model cannot take.

use ironhand_events::{BlobId, Content, EventKind};
use ironhand_llm::LlmError;

use super::Asker;
use crate::conversation::journal::warning;
use crate::conversation::roster::Role;
use crate::conversation::stop::Halt;

const REJECTED: &str = "[An image was here, but the provider rejected it.]";

impl Asker {
    /// Without a vision model, the adapter leaves a note, and the image stays for a later model that can see.
    pub(super) async fn describe_unseen_images(&mut self) -> Result<(), Halt> {
        let spec = self.roster.seat(Role::Agent).model.spec();
        if !spec.lacks_vision {
            return Ok(());
        }
        let advice =
            format!("{} cannot see images. Set roles.vision to a model that can describe them.", spec.name);
        while let Some(image) = self.latest_image() {
            if !self.roster.has_vision_model() {
                return Ok(self.warn_once(advice).await?);
            }
            self.replace(image).await?;
        }
        Ok(())
    }

    /// The latest image is the likeliest cause, since earlier requests passed. Returns false if there is none.
    pub(super) async fn replace_rejected_image(&mut self, error: &LlmError) -> Result<bool, Halt> {
        let Some(image) = self.latest_image() else { return Ok(false) };
        self.journal.append([warning(format!("{error} Going on without that image."))]).await?;
        self.replace(image).await.map(|()| true)
    }

    fn latest_image(&self) -> Option<(BlobId, String)> {
        self.journal
            .state()
            .view
            .images()
            .next_back()
            .map(|(blob, media_type)| (blob.clone(), media_type.into()))
    }

    async fn replace(&mut self, (image, media_type): (BlobId, String)) -> Result<(), Halt> {
        let mut text = REJECTED.to_owned();
        if self.roster.has_vision_model() {
            let question = ironhand_agent::describe_image(
                &self.prompts,
                Content::Image { media_type, blob: image.clone() },
            )?;
            match self.ask_aside(Role::Vision, "vision", &question).await? {
                Ok(description) => {
                    text = format!("[An image, as another model describes it]\n{}", description.trim())
                }
                Err(error) => _ = self.journal.append([warning(error.to_string())]).await?,
            }
        }
        self.journal.append([EventKind::ImageReplaced { image, text }]).await?;
        Ok(())
    }
}
