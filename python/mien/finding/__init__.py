"""From images to objects and their points: single images, batches and tracking."""
