# Values that the upgrade scenario lays over yours. Put a change here to try it under traffic before you ship it.
{}
