"""Topic names and creation, message formats, connections and the embedded broker."""
