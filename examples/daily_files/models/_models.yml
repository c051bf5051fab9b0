version: 2

models:
  - name: events
    description: The files in data/events, as text. `loaded_at` is the date in a file's name.
  - name: assignments
    description: The files in data/assignments, which are kept until their experiments close.
  - name: purged_files
    description: The event files that have been purged, by name, size and modification time.
