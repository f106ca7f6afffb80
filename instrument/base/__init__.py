"""What every other package needs: errors, settings, lists, folders, and running tools."""
