perfctl_subfolders()
