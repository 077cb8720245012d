from mien._base.folders import walk_files as walk_files
