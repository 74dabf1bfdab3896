name: napari-egsis
display_name: EGSIS
visibility: public
categories: [Segmentation, Annotation, Measurement]
contributions:
  commands:
    - id: napari-egsis.workbench
      title: Segment with EGSIS
      python_name: napari_egsis.plugin.segment.dock:SegmentDock
    - id: napari-egsis.objects
      title: Measure objects
      python_name: napari_egsis.plugin.objects.dock:ObjectsDock
    - id: napari-egsis.summary
      title: Summarise images and wells
      python_name: napari_egsis.plugin.summary.dock:SummaryDock
    - id: napari-egsis.metrics
      title: Score against ground truth
      python_name: napari_egsis.plugin.metrics.dock:MetricsDock
    - id: napari-egsis.dataset
      title: Browse a data set
      python_name: napari_egsis.plugin.dataset.dock:DatasetDock
    - id: napari-egsis.comparison
      title: Compare results blind
      python_name: napari_egsis.plugin.comparison.dock:ComparisonDock
    - id: napari-egsis.gallery
      title: Classify objects in a gallery
      python_name: napari_egsis.plugin.gallery.dock:GalleryDock
    - id: napari-egsis.lineage
      title: Show the lineage tree
      python_name: napari_egsis.plugin.lineage.dock:LineageDock
    - id: napari-egsis.open_case
      title: Open case…
      python_name: napari_egsis.plugin.widgets.dialogs:open_case
    - id: napari-egsis.open_zarr
      title: Open OME-Zarr…
      python_name: napari_egsis.plugin.widgets.dialogs:open_zarr
    - id: napari-egsis.turn_upright_mask
      title: Turn upright mask
      python_name: napari_egsis.plugin.contributions.orientation:turn_upright_mask
    - id: napari-egsis.keep_stored_mask
      title: Keep mask as stored
      python_name: napari_egsis.plugin.contributions.orientation:keep_stored_mask
    - id: napari-egsis.read
      title: Read a calibrated image, a trimap or saved work
      python_name: napari_egsis.plugin.contributions.reader:get_reader
    - id: napari-egsis.write_ids
      title: Write class ids
      python_name: napari_egsis.plugin.contributions.writers:write_ids
    - id: napari-egsis.write_mask
      title: Write a mask
      python_name: napari_egsis.plugin.contributions.writers:write_mask
    - id: napari-egsis.write_trimap
      title: Write a trimap
      python_name: napari_egsis.plugin.contributions.writers:write_trimap
    - id: napari-egsis.sample_photograph
      title: A photograph with strokes
      python_name: napari_egsis.plugin.contributions.samples:photograph
    - id: napari-egsis.sample_textures
      title: A leaf with a lasso trimap and its ground truth
      python_name: napari_egsis.plugin.contributions.samples:textures
    - id: napari-egsis.sample_nuclei
      title: Nuclei, five of them marked
      python_name: napari_egsis.plugin.contributions.samples:nuclei
    - id: napari-egsis.sample_two_channels
      title: Nuclei and a marker, in two channels
      python_name: napari_egsis.plugin.contributions.samples:two_channels
    - id: napari-egsis.sample_time_lapse
      title: A time-lapse of cells that move and divide
      python_name: napari_egsis.plugin.contributions.samples:time_lapse
    - id: napari-egsis.sample_volume
      title: A volume with three structures
      python_name: napari_egsis.plugin.contributions.samples:volume
  readers:
    - command: napari-egsis.read
      filename_patterns:
        ["*.bmp", "*.egsis", "*.ome.tif", "*.ome.tiff", "*.nii", "*.nii.gz", "*.nd2", "*.lif", "*.czi",
         "*.dcm", "*.dicom", "*.ima", "*.mrc", "*.mrcs", "*.map", "*.rec", "*.st", "*.ali", "*.ccp4",
         "*.mrc.gz", "*.map.gz", "*.svs", "*.ndpi", "*.scn", "*.bif", "*.qptiff", "*.lsm", "*.stk",
         "*NDTiffStack*.tif"]
      accepts_directories: false
  writers:
    - command: napari-egsis.write_ids
      display_name: class ids
      layer_types: [labels]
      filename_extensions: [.tif, .tiff, .png, .ome.tif, .ome.tiff, .ome.zarr, .nii, .nii.gz]
    - command: napari-egsis.write_mask
      display_name: mask with background 0
      layer_types: [labels]
      filename_extensions: [.mask.png, .mask.tif, .mask.bmp]
    - command: napari-egsis.write_trimap
      display_name: seeds as a trimap
      layer_types: [labels]
      filename_extensions: [.bmp]
  widgets:
    - { command: napari-egsis.workbench, display_name: Segment }
    - { command: napari-egsis.objects, display_name: Objects }
    - { command: napari-egsis.summary, display_name: Summary }
    - { command: napari-egsis.metrics, display_name: Metrics }
    - { command: napari-egsis.dataset, display_name: Data set }
    - { command: napari-egsis.comparison, display_name: Blind comparison }
    - { command: napari-egsis.gallery, display_name: Gallery }
    - { command: napari-egsis.lineage, display_name: Lineage }
  sample_data:
    - { command: napari-egsis.sample_photograph, key: photograph, display_name: Photograph with strokes }
    - { command: napari-egsis.sample_textures, key: textures, display_name: Leaf with a lasso trimap }
    - { command: napari-egsis.sample_nuclei, key: nuclei, display_name: Nuclei to count }
    - { command: napari-egsis.sample_two_channels, key: two-channels, display_name: Nuclei and a marker (two channels) }
    - { command: napari-egsis.sample_time_lapse, key: time-lapse, display_name: Moving cells (time-lapse) }
    - { command: napari-egsis.sample_volume, key: volume, display_name: Volume (3D) }
  menus:
    napari/layers/segment:
      - command: napari-egsis.workbench
    napari/layers/transform:
      - command: napari-egsis.turn_upright_mask
      - command: napari-egsis.keep_stored_mask
    napari/layers/measure:
      - command: napari-egsis.objects
      - command: napari-egsis.summary
      - command: napari-egsis.metrics
    napari/file/io_utilities:
      - command: napari-egsis.open_case
      - command: napari-egsis.open_zarr
